"""Reading and writing PNG files, and removing their private metadata."""
