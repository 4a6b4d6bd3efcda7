"""FITS: read through astropy, which is an extra, and written without it."""
