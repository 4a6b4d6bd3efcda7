"""HEIC and AVIF files, which are both HEIF containers."""
