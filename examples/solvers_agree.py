"""Show that the four solvers find the same components, with the same signs."""

from pathlib import Path

import numpy as np
from PIL import Image

from pcacompress import PCA

with Image.open(Path(__file__).parent.parent / "sample_images" / "camera.png") as picture:
    columns = np.asarray(picture).T  # row PCA takes each column of the picture as a sample

reference = PCA(10, solver="svd").fit(columns)
for solver in "covariance", "gram", "svd", "krylov":
    pca = PCA(10, solver=solver).fit(columns)
    difference = np.abs(pca.components_ - reference.components_).max()
    values = " ".join(f"{value:.3f}" for value in pca.singular_values_[:3])
    print(
        f"{solver:10}  singular values {values} ...  largest difference from svd {difference:.0e}"
    )
