"""JPEG 2000 files."""
