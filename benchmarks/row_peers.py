"""Plain NumPy and scikit-learn scripts for row PCA's jobs, which row_speed.py times for comparison.

Usage: python benchmarks/row_peers.py encode|variance|decode|sweep|block|ycbcr|grey|mnf INPUT OUTPUT
"""

import sys

import numpy as np
from PIL import Image


def save_pcas(matrices: list[np.ndarray], sizes: list[float], output: str, **more) -> None:
    """scikit-learn's PCA of each matrix, in float32, which is its faster type."""
    from sklearn.decomposition import PCA

    arrays = more
    for index, (matrix, size) in enumerate(zip(matrices, sizes, strict=True)):
        pca = PCA(size)
        arrays[f"scores{index}"] = pca.fit_transform(matrix.astype(np.float32, copy=False))
        arrays |= {f"components{index}": pca.components_, f"mean{index}": pca.mean_}
    np.savez_compressed(output, **arrays)


def encode(source: str, output: str, size: float = 40) -> None:
    save_pcas(list(np.asarray(Image.open(source)).T), [size] * 3, output)


def ycbcr(source: str, output: str) -> None:
    save_pcas(list(np.asarray(Image.open(source).convert("YCbCr")).T), [100, 10, 10], output)


def grey(source: str, output: str) -> None:
    save_pcas([np.asarray(Image.open(source).convert("L")).T], [40], output)


def block(source: str, output: str, side: str = "16", k: str = "40") -> None:
    pixels, n = np.asarray(Image.open(source)), int(side)
    pixels = np.pad(pixels, [(0, -len(pixels) % n), (0, -pixels.shape[1] % n), (0, 0)], "edge")
    blocks = pixels.reshape(len(pixels) // n, n, -1, n, 3).swapaxes(1, 2).reshape(-1, n * n * 3)
    save_pcas([blocks], [int(k)], output)


def mnf(source: str, output: str) -> None:
    """MNF of a (bands, height, width) array, with each band's noise found by regression."""
    cube = np.load(source)
    spectra = cube.reshape(len(cube), -1).astype(np.float32)
    noise = np.linalg.inv(np.cov(spectra)).diagonal() ** -0.5
    save_pcas([spectra.T / noise.astype(np.float32)], [8], output, noise=noise)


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
    jobs = encode, variance, decode, sweep, block, ycbcr, grey, mnf
    {function.__name__: function for function in jobs}[job](*paths)
