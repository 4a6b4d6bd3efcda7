"""Training the patch codec's model: `python -m pcacompress.training FOLDER`."""
