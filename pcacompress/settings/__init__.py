"""What a caller may ask for. It loads without NumPy, so that `--help` is quick."""
