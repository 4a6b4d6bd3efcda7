"""Describe and analyse arrays of samples: their layout, range, special values and noise."""
