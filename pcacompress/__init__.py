"""Compress images with principal component analysis."""

__version__ = "0.1.0"
