"""The bounded method: every sample within a stated error, or exact, on any machine.

A picture is cut into blocks, and a block's samples go on a grid of whole numbers. Where it pays,
their principal components are coded first, through a wavelet. What is left is predicted row by row,
from the bands before and from the samples above and to the left. The decoder's arithmetic is fixed
by IEEE 754, so the encoder sees the very samples that every decoder will.
"""
