"""Row PCA, the textbook method: treat each channel as a matrix, and keep its first k components.

The matrix's columns are the samples. The variants (blocks, YCbCr, grey and MNF) only arrange the
picture into other matrices, and share everything else.

To encode, `analyse` decomposes the pixels and `quantise` makes the arrays that are stored. To
decode, `read_factors` reads those arrays and `rebuild` multiplies them back into pixels.
"""
