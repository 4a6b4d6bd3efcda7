"""The byte layout of a block. The code that writes each part lies beside the code that reads it."""
