"""TIFF in and out, through tifffile: Pillow misreads many kinds of grey and RGB without a word."""
