"""NIfTI-1 and NIfTI-2 files, whose headers nibabel reads and writes.

The array has the shape and the index order that nibabel gives it, (i, j, k, t, ...). The file holds
it with the first index running fastest, so the planes that are coded, (i, j), are the slices.
"""
