"""Train the patch codec's models. Run it as `python -m pcacompress.training FOLDER`.

schedule.py gives the order of the stages. Only `networks/` uses PyTorch.
"""
