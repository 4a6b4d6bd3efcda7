"""JPEG files, with the gain map and the motion clip that phones put after the picture."""
