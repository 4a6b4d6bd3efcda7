"""Band PCA: a cube's principal components across its bands, each coded as a picture.

Each pixel's spectrum is a sample. The component pictures go to the patch codec, all at one step,
which spends bytes where they lower the squared error most. No sample's error is bounded.
"""
