"""Row PCA: each channel is a matrix whose columns are samples, kept to rank k.

Its variants arrange the picture into other matrices, and share all the rest.

Planes go through `analyse` and `quantise` to named arrays, and come back through
`read_factors` and `rebuild`.
"""
