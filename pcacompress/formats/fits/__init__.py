"""Read, write and restore FITS files.

A FITS file is a series of HDUs (header and data units), and a header is a series of 80-character
cards. Only tile-compressed images need astropy, which is an optional extra.
"""
