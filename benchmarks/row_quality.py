"""Compare row PCA with the exact float64 result: the PSNR lost and the bytes saved by rounding.

Usage: python benchmarks/row_quality.py FOLDER
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import pcacompress

RANKS = (1, 2, 5, 10, 20, 40, 70, 100, 150, 250, 350, 450)
HEADLINE_RANK = 40
HIGHEST_PSNR = 50


def exact_svd(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U (C, M, r), coefficients (C, r, N) and mean (C, M, 1), independently of the package."""
    planes = pixels.transpose(2, 0, 1).astype(np.float64)
    mean = planes.mean(axis=2, keepdims=True)
    u, s, vt = np.linalg.svd(planes - mean, full_matrices=False)
    return u, s[..., None] * vt, mean


def float32_size(*factors: np.ndarray) -> int:
    stream = io.BytesIO()
    np.savez_compressed(stream, *(factor.astype(np.float32) for factor in factors))
    return stream.tell()


def jpeg_size(pixels: np.ndarray, psnr: float) -> int:
    """The smallest optimised JPEG that reaches this PSNR."""
    for quality in range(1, 101):
        stream = io.BytesIO()
        Image.fromarray(pixels).save(stream, "JPEG", quality=quality, optimize=True)
        if pcacompress.psnr(pixels, np.asarray(Image.open(stream))) >= psnr:
            break
    return len(stream.getvalue())


def main(folder: str) -> None:
    losses, headline, gaps, exact_at_full_rank = [], [], [], []
    for path in sorted(Path(folder).iterdir()):
        pixels = np.asarray(Image.open(path).convert("RGB"))
        u, coefficients, mean = exact_svd(pixels)
        for k in RANKS:
            factors = u[..., :k], coefficients[:, :k], mean
            exact = np.rint(factors[0] @ factors[1] + mean).clip(0, 255).transpose(1, 2, 0)
            best = pcacompress.psnr(pixels, exact)
            archive = pcacompress.encode(pixels, k)
            reached = pcacompress.psnr(pixels, pcacompress.decode(archive))
            if best <= HIGHEST_PSNR:
                losses.append((best - reached, path.name, k))
            if k == HEADLINE_RANK:
                sizes = len(archive), float32_size(*factors), jpeg_size(pixels, reached)
                headline.append((*sizes, reached))
        full = pcacompress.decode(pcacompress.encode(pixels, min(pixels.shape[:2])))
        exact_at_full_rank.append(np.array_equal(full, pixels))
        for point in pcacompress.sweep_ranks(pixels).points:
            archive = pcacompress.encode(pixels, point.k)
            reached = pcacompress.psnr(pixels, pcacompress.decode(archive))
            gap = abs(point.size / len(archive) - 1), abs(point.psnr - reached)
            gaps.append((*gap, point.estimated))

    ours, plain, jpeg, psnr = np.array(headline).T
    size_gap, psnr_gap, estimated = np.array(gaps).T
    print(
        f"loss to the exact result: mean {np.mean([loss[0] for loss in losses]):.3f} dB, ", end=""
    )
    print("worst {:.3f} dB ({}, k = {})".format(*max(losses)))
    print(f"exact at full rank: {sum(exact_at_full_rank)} of {len(exact_at_full_rank)}")
    print(f"k = {HEADLINE_RANK}: mean {ours.mean() / 1e3:.1f} kB at {psnr.mean():.2f} dB")
    print(f"  float32 factors: {plain.sum() / ours.sum():.2f}x (least {min(plain / ours):.2f}x)")
    print(f"  JPEG at the same PSNR: {ours.sum() / jpeg.sum():.1f}x smaller than row PCA")
    print(f"sweep against encode: sizes within {size_gap.max():.2%}, PSNR {psnr_gap.max():.3f} dB")
    print(f"  tiles not marked as estimates: within {size_gap[estimated == 0].max(initial=0):.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
