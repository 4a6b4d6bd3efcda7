"""The bounded method: every sample comes back within a stated error, or exactly, on any machine.

A picture is cut into blocks, and a block's samples are put on a grid of whole numbers. Where it
saves bytes, their principal components are coded first, through a wavelet. What is left is
predicted row by row, from the bands before and from the samples above and to the left. That walk
through the rows is the *scan*.

The decoder's arithmetic is fixed by IEEE 754, so the encoder sees exactly the samples that every
decoder will produce. docs/bounded-format.md specifies the format.
"""
