"""Read, write and restore ENVI files: raw samples, with a text header in a file beside them."""
