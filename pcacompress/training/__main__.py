"""Run the training command."""

from pcacompress.training.command import train

train(prog_name="python -m pcacompress.training")
