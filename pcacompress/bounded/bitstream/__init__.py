"""A block's bytes, each part written and read in one place."""
