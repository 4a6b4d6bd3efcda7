"""Numbers to bytes and back, for every method and for the container."""
