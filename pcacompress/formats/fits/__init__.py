"""FITS. Only unpacking a tile-compressed image needs astropy, which is an extra."""
