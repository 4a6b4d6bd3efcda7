"""The bounded method: every sample within a stated error, or exact, on any machine.

A picture is cut into blocks. A block's samples go on a grid of whole numbers, whose bands are
predicted from their principal components and from each other, and then from their own coarser
samples. The decoder's arithmetic is exact or fixed by IEEE 754, so the encoder sees the very
samples that every decoder will.
"""
