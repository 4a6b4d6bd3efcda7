"""The patch codec: a mixture of local PCA bases, trellis quantised and entropy coded."""
