"""Compare row PCA's variants with JPEG, to make the plot and the table in docs/row-pca.md.

Usage: python benchmarks/row_variants.py FOLDER PLOT.png

FOLDER holds 8-bit colour PNG photos, such as the 24 of Kodak.
"""

import io
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pcacompress import SweepSettings, psnr, sweep_many

RANKS = 1, 2, 4, 8, 15, 28, 50, 85, 130
QUALITIES = 3, 6, 10, 20, 40, 60, 80, 90, 95
PANELS = {
    "RGB": {
        "-k": {},
        "--colour ycbcr": {"colour": "ycbcr"},
        "--block 16": {"block": 16},
        "--block 8": {"block": 8},
    },
    "L": {
        "--colour grey": {"colour": "grey"},
        "--colour grey --block 16": {"colour": "grey", "block": 16},
    },
}
STYLES = {"-k": "C0o-", "ycbcr": "C1s-", "16": "C2^-", "8": "C3v-", "grey": "C0o-", "JPEG": "k--"}


def pca_curve(paths: list[Path], options: dict) -> np.ndarray:
    """Rows of mean bits per pixel, PSNR and textbook ratio."""
    mean = sweep_many(paths, SweepSettings(ranks=RANKS, **options)).mean
    return np.array([(point.bits_per_pixel, point.psnr, point.textbook_ratio) for point in mean])


def jpeg_curve(paths: list[Path], mode: str) -> np.ndarray:
    def point(image: Image.Image, quality: int) -> tuple[float, float]:
        image.save(stream := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        rate = 8 * stream.tell() / (image.width * image.height)
        return rate, psnr(np.asarray(image), np.asarray(Image.open(stream)))

    images = [Image.open(path).convert(mode) for path in paths]
    return np.mean([[point(image, quality) for quality in QUALITIES] for image in images], axis=0)


def main(folder: str, output: str) -> None:
    paths = sorted(Path(folder).glob("*.png"))
    figure = Figure(figsize=(11, 4.6), dpi=100, layout="constrained")
    for axes, (mode, variants) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        curves = {name: pca_curve(paths, options) for name, options in variants.items()}
        for name, curve in (curves | {"JPEG": jpeg_curve(paths, mode)}).items():
            rates, decibels, *ratios = curve.T
            axes.plot(rates, decibels, STYLES[name.split()[-1]], ms=4, label=name)
            line = f"{mode:4}{name:26}{np.interp(0, np.log(rates), decibels):5.1f} dB at 1 bpp"
            for own in ratios:
                line += f", {np.interp(np.log(0.13), np.log(own), decibels):.1f} dB at ratio 0.13"
            print(line)
        title = "In colour" if mode == "RGB" else "In grey, measured against the grey picture"
        axes.set(title=title, xlabel="bits per pixel", ylabel="PSNR, dB", xscale="log")
        axes.set(xlim=(0.04, 5), ylim=(17, 44))
        axes.set_xticks(ticks := [0.05, 0.1, 0.2, 0.5, 1, 2, 5], map(str, ticks))
        axes.grid(alpha=0.25)
        axes.legend(loc="upper left")
    figure.suptitle(f"The mean of {len(paths)} photos")
    figure.savefig(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
