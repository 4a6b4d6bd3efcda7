"""ENVI: a file of bare samples, and a text header beside it."""
