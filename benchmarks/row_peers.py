"""What one would write without this package. row_speed.py runs each as a process of its own.

Usage: python benchmarks/row_peers.py encode|variance|decode|sweep INPUT OUTPUT
"""

import sys

import numpy as np
from PIL import Image


def encode(source: str, output: str, size: float = 40) -> None:
    """scikit-learn's PCA on each channel, in float32, which is its faster type."""
    from sklearn.decomposition import PCA

    pixels, arrays = np.asarray(Image.open(source)), {}
    for channel in range(3):
        pca = PCA(size)
        arrays[f"scores{channel}"] = pca.fit_transform(pixels[..., channel].T.astype(np.float32))
        arrays |= {f"components{channel}": pca.components_, f"mean{channel}": pca.mean_}
    np.savez_compressed(output, **arrays)


def variance(source: str, output: str) -> None:
    encode(source, output, 0.95)


def decode(source: str, output: str) -> None:
    arrays = np.load(source)
    planes = [
        (arrays[f"scores{c}"] @ arrays[f"components{c}"] + arrays[f"mean{c}"]).T for c in range(3)
    ]
    Image.fromarray(np.dstack(planes).round().clip(0, 255).astype(np.uint8)).save(output)


def sweep(source: str, output: str) -> None:
    """One SVD for each channel and 30 calls of imshow. It measures neither size nor PSNR."""
    from matplotlib.figure import Figure

    planes = np.asarray(Image.open(source)).transpose(2, 0, 1).astype(np.float32)
    mean = planes.mean(axis=2, keepdims=True)
    u, s, vt = np.linalg.svd(planes - mean, full_matrices=False)
    figure = Figure(figsize=(24, 18))
    for axes, k in zip(figure.subplots(5, 6).ravel(), range(1, 151, 5), strict=True):
        rebuilt = u[..., :k] * s[:, None, :k] @ vt[:, :k] + mean
        axes.imshow(rebuilt.clip(0, 255).astype(np.uint8).transpose(1, 2, 0))
        axes.set_title(f"k = {k}")
        axes.axis("off")
    figure.savefig(output)


if __name__ == "__main__":
    job, *paths = sys.argv[1:]
    {"encode": encode, "variance": variance, "decode": decode, "sweep": sweep}[job](*paths)
