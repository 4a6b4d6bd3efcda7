"""The options and the tables of methods and formats.

Nothing here imports NumPy, so that `--help` is quick.
"""
