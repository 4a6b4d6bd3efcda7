"""Write test pictures that are not 8-bit photos, for rate_distortion.py --tune psnr.

Usage: python benchmarks/other_pictures.py PHOTOS OUTPUT

OUTPUT/drawn gets screens, charts, logos and scans; OUTPUT/deep gets 16-bit grey made from PHOTOS.
"""

import argparse
import inspect
import sys
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from skimage import data

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
random = np.random.default_rng(0)


def font(name, size):
    return ImageFont.truetype(FONTS / f"{name}.ttf", size)


def editor():
    image = Image.new("RGB", (1100, 720), "#1e2228")
    draw, mono = ImageDraw.Draw(image), font("DejaVuSansMono", 14)
    for row, line in enumerate(inspect.getsource(textwrap).splitlines()[110:150]):
        draw.text((8, 18 * row), f"{row + 1:3}", "#667080", mono)
        draw.text((50, 18 * row), line, "#7fb069" if "#" in line else "#d8dee9", mono)
    return image


def dashboard():
    image = Image.new("RGB", (1100, 720), "#f4f6fa")
    draw, sans, words = ImageDraw.Draw(image), font("DejaVuSans", 13), argparse.__doc__.split()
    draw.rectangle((0, 0, 1100, 50), "#243b6b")
    draw.text((16, 12), "Orders", "white", font("DejaVuSans-Bold", 22))
    for top in range(70, 700, 33):
        draw.line((20, top + 27, 1080, top + 27), "#d0d4e0")
        draw.text((24, top + 4), " ".join(random.choice(words, 7)), "#20242c", sans)
        draw.rounded_rectangle(
            (700, top + 2, 760, top + 22), 9, random.choice(["#1a7f37", "#cf222e"])
        )
        draw.text((712, top + 4), str(random.integers(1000, 9999)), "white", sans)
        draw.rectangle((800, top + 8, 800 + random.integers(20, 270), top + 16), "#2a62d9")
    return image


def charts(folder):
    figure = Figure(figsize=(8, 5))
    axes = figure.subplots()
    axes.plot(random.normal(size=(200, 4)).cumsum(0), label=["north", "east", "south", "west"])
    axes.set(title="Running totals", xlabel="day", ylabel="units")
    axes.grid()
    axes.legend()
    figure.savefig(folder / "line_chart.png")
    figure = Figure(figsize=(9, 4.5))
    bars, pie = figure.subplots(1, 2)
    bars.bar(list("ABCDEFG"), random.random(7), color=matplotlib.colormaps["tab10"].colors)
    pie.pie(random.random(5), labels=["one", "two", "three", "four", "five"], autopct="%.0f%%")
    figure.savefig(folder / "bar_chart.png")


def badge():
    image = Image.new("RGB", (2400, 1600), "white")
    draw = ImageDraw.Draw(image)
    draw.ellipse((200, 300, 1200, 1300), "#e4572e", "#17bebb", 60)
    draw.regular_polygon((700, 800, 330), 5, 12, "#ffc914")
    draw.text((1270, 560), "Axis", "#2e282a", font("DejaVuSerif-Bold", 400))
    return image.reduce(4)


def deep(path):
    """Make a 16-bit grey picture. Halving it in floating point gives the low byte real values."""
    grey = np.asarray(Image.open(path).convert("RGB"), np.float32) @ np.float32(
        [0.299, 0.587, 0.114]
    )
    halved = np.asarray(Image.fromarray(grey).reduce(2))
    return Image.fromarray(np.rint(257 * halved).astype(np.uint16))


if __name__ == "__main__":
    photos, output = map(Path, sys.argv[1:])
    for name in ("drawn", "deep"):
        (output / name).mkdir(parents=True, exist_ok=True)
    pictures = {
        "editor": editor(),
        "dashboard": dashboard(),
        "badge_logo": badge(),
        "scikit_image_logo": Image.fromarray(data.logo()[..., :3]),
        "scanned_page": Image.fromarray(data.page()),
        "scanned_writing": Image.fromarray(data.text()),
    }
    for name, image in pictures.items():
        image.save(output / "drawn" / f"{name}.png")
    charts(output / "drawn")
    for path in sorted(photos.glob("*.png")):
        deep(path).save(output / "deep" / path.name)
