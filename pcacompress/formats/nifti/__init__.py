"""Read, write and restore NIfTI-1 and NIfTI-2 files. nibabel handles their headers.

The array has nibabel's shape and index order, (i, j, k, t, ...). In the file the first index runs
fastest, so each (i, j) plane that we code is one slice of the scan.
"""
