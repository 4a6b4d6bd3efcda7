"""Training the patch codec's models: `python -m pcacompress.training FOLDER`.

`schedule` gives the order of the stages. Only `networks/` uses PyTorch.
"""
