"""Band PCA: find a cube's principal components across its bands, and code each as a picture.

Each pixel's spectrum is a sample, and its *scores* are its coordinates in the components. The
pictures of the scores go to the patch codec, all at one step, which spends bytes where they lower
the squared error most. There is no bound on any one sample's error.
"""
