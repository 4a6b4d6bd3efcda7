"""Find the eigen-images of 200 pictures with 70,000 pixels each. Writes eigen_images.png.

Their covariance matrix would be 70,000 x 70,000 and take 39 GB. The Gram solver finds the same
components from a 200 x 200 matrix.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pcacompress import PCA

HEIGHT, WIDTH, COUNT, K = 250, 280, 200, 30

# The set: one cat, each time a little shifted, tilted and differently lit.
random = np.random.default_rng(0)
with Image.open(Path(__file__).parent.parent / "sample_images" / "chelsea.png") as file:
    cat = file.convert("L")
pictures = np.empty((COUNT, HEIGHT, WIDTH))
for picture in pictures:
    x, y = (random.integers(-4, 5, size=2) + np.array([105, 25])).tolist()
    tilted = cat.rotate(random.uniform(-3, 3), Image.Resampling.BILINEAR)
    light = 1 + random.normal(0, 0.2) * np.linspace(-1, 1, WIDTH) + random.normal(0, 0.1)
    picture[:] = np.asarray(tilted.crop((x, y, x + WIDTH, y + HEIGHT))) * light

samples = pictures.reshape(COUNT, -1)  # one picture to a row
pca = PCA(K, solver="gram").fit(samples)
rebuilt = pca.inverse_transform(pca.transform(samples[:1]))
print(f"{COUNT} pictures of {samples.shape[1]:,} pixels")
print(f"{K} eigen-images keep {pca.explained_variance_ratio_.sum():.1%} of the variance")

figure = Figure(figsize=(12, 5), layout="constrained")
panels = figure.subplots(2, 5).ravel()
greys = {"one picture": samples[0], f"from {K} numbers": rebuilt, "the mean": pca.mean_}
for axes, (title, pixels) in zip(panels, greys.items(), strict=False):
    axes.imshow(pixels.reshape(HEIGHT, WIDTH), cmap="gray", vmin=0, vmax=255)
    axes.set(title=title, xticks=[], yticks=[])
for index, axes in enumerate(panels[len(greys) :]):
    component = pca.components_[index].reshape(HEIGHT, WIDTH)
    limit = np.abs(component).max()
    axes.imshow(component, cmap="RdBu_r", vmin=-limit, vmax=limit)
    title = f"eigen-image {index + 1}: {pca.explained_variance_ratio_[index]:.1%}"
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("eigen_images.png")
