"""Arrays of samples: their layout, range, noise and holes, and the error between two."""
