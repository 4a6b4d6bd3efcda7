from pcacompress.cli.train import train

train(prog_name="python -m pcacompress.training")
