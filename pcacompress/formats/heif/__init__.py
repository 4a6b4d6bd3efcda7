"""HEIC and AVIF, which share the HEIF container."""
