"""Mutated archives. PCACOMPRESS_MUTANTS sets how many; docs/benchmarks.md has the long run."""

import io
import os
import random
import tracemalloc
import zipfile
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from imagecodecs import png_encode
from PIL import Image

import pcacompress
from pcacompress import PCACompressError, archive_info, decode, encode
from pcacompress.archive import read_archive
from pcacompress.bounded.bitstream.libraries import LIBRARIES
from tests.bounded.blocks import only_codec
from tests.formats.phones import motion_photo
from tests.formats.test_captions import catalogued
from tests.measurements import cube, frame, small_chunks
from tests.pictures import assert_same, drawing, noise, photo, saved, screenshot

MUTANTS = int(os.environ.get("PCACOMPRESS_MUTANTS", "2000"))
MAX_PIXELS = 100_000
MAX_MEMORY = 50_000_000


def tagged_jpeg():
    exif = Image.Exif()
    exif[271] = "Camera maker"
    return saved(photo(16, 24), "JPEG", exif=exif, dpi=(300, 300), icc_profile=b"profile" * 20)


def with_nan_and_outlier(array):
    array[..., :5, :7], array[..., 11, 12] = np.nan, 1e20
    return array


def geotiff():
    stream, tags = io.BytesIO(), [(33550, "d", 3, (30, 30, 0), True), (42113, "s", 0, "0", True)]
    tifffile.imwrite(stream, cube(5, (12, 16)), photometric="minisblack", extratags=tags)
    return stream.getvalue()


def in_chunks():
    with small_chunks(1000):
        return encode(with_nan_and_outlier(cube(6, (20, 24), dtype=np.float32)), max_error=5)


def fits_file(scaled):
    image, stream = fits.PrimaryHDU(frame((40, 50), dtype=np.float32)), io.BytesIO()
    if scaled:
        image.scale("int16", bscale=0.25, bzero=3000)
    flags = [] if scaled else [fits.ImageHDU(noise((40, 50)) // 64, name="DQ")]
    fits.HDUList([image, *flags]).writeto(stream)
    return stream.getvalue()


def in_library(number):
    with only_codec(number):
        archive = encode(screenshot(40, 60), lossless=True)
    assert archive_info(archive).details["codec"] == LIBRARIES[number].name
    return archive


ARCHIVES = {
    "rows-rgb": lambda: encode(photo(24, 32), k=6),
    "rows-metadata": lambda: encode(tagged_jpeg(), k=2),
    "rows-alpha": lambda: encode(noise((12, 10, 4)), k=3, precision="float32"),
    "rows-16-bit": lambda: encode(png_encode(noise((12, 10, 2), np.uint16)), k=10),
    "rows-float": lambda: encode(noise((9, 14), np.float32), k=3),
    "rows-blocks": lambda: encode(photo(13, 18), k=4, block=4),
    "rows-ycbcr": lambda: encode(photo(13, 18), k=(4, 0, 2), colour="ycbcr", block=5),
    "rows-grey": lambda: encode(photo(13, 18), k=4, colour="grey"),
    "rows-mnf": lambda: encode(cube(12, (20, 24)), k=3, mnf=True),
    "patch-photo": lambda: encode(photo(40, 70)),
    "patch-drawn": lambda: encode(screenshot(70, 100), quality=75),
    "patch-palette": lambda: encode(drawing(50, 70), quality=50),
    "patch-grey": lambda: encode(photo(24, 32)[..., 1], quality=95),
    "patch-alpha": lambda: encode(np.dstack([photo(12, 10), noise((12, 10))]), quality=40),
    "patch-16-bit": lambda: encode(photo(12, 10).astype(np.uint16) * 200, quality=75),
    "patch-float": lambda: encode(noise((9, 14), np.float32), quality=75),
    "patch-special": lambda: encode(
        with_nan_and_outlier(frame((30, 40), dtype=np.float32)), quality=75
    ),
    "rows-masked": lambda: encode(np.ma.masked_less(frame((20, 30)), 2800), k=3),
    "bounded-frame": lambda: encode(frame((60, 70)), max_error="noise"),
    "bounded-special": lambda: encode(with_nan_and_outlier(cube(6, (20, 24), dtype=np.float32))),
    "bounded-components": lambda: encode(cube(90, (20, 24)), max_error=30),
    "bounded-table": lambda: encode(frame((170, 170)) // 64 * 64, lossless=True),
    "bounded-tiff": lambda: encode(geotiff(), max_error=2),
    **{f"bounded-library-{number}": partial(in_library, number) for number in LIBRARIES},
    "patch-motion": lambda: encode(motion_photo(photo(16, 24)), quality=75),
    "rows-captions": lambda: encode(catalogued(), k=2, metadata="all"),
    "stored": lambda: encode(tagged_jpeg(), lossless=True),
    "chunks": in_chunks,
    "complex": lambda: encode(frame((20, 30)) * (1 + 2j), max_error=9),
    "relative": lambda: encode(frame((20, 30), dtype=np.float32) - 3000, relative_error="1%"),
    "scaled": lambda: encode(fits_file(scaled=True), max_error=1),
    "several-arrays": lambda: encode(fits_file(scaled=False)),
    "bands": lambda: encode(with_nan_and_outlier(cube(12, (20, 24), dtype=np.float32)), k=3),
}
each_archive = pytest.mark.parametrize("name", ARCHIVES)


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        # Half of the damage falls on the first bytes, where the headers are.
        at = chance.randrange(min(len(data), chance.choice([100, len(data)])) or 1)
        span = chance.randint(1, 8)
        match chance.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + span]
            case 2:
                data[at:at] = chance.randbytes(span)
            case 3:
                data[at : at + span] = bytes([chance.choice(b"\0\xff\x7f9")]) * span
            case 4:
                data[at : at + span] = chance.randbytes(span)
            case _ if data:
                data[at] ^= 1 << chance.randrange(8)
    return bytes(data)


def mutate_inside(data, chance):
    """Damage one member, and zip it up again with a valid checksum."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        victim = chance.choice(["h.npy", chance.choice(old.namelist())])
        for name in old.namelist():
            content = old.read(name)
            if name == victim:
                spared = chance.choice([0, content.index(b"}\n") + 2])  # often, the .npy header
                content = content[:spared] + mutate(content[spared:], chance)
            new.writestr(name, content)
    return stream.getvalue()


def survivors(name, mutation):
    """Each mutant that decodes, with its pixels. The others must raise the package's own error."""
    archive, chance, refused = ARCHIVES[name](), random.Random(name), 0
    count = -(-MUTANTS // (2 * len(ARCHIVES)))
    tracemalloc.start()
    try:
        for _ in range(count):
            mutant = mutation(archive, chance)
            try:
                with suppress(PCACompressError):
                    archive_info(mutant, max_pixels=MAX_PIXELS)
                with suppress(PCACompressError):
                    pcacompress.open(mutant, max_pixels=MAX_PIXELS)[::3]
                yield mutant, decode(mutant, max_pixels=MAX_PIXELS)
            except PCACompressError as error:
                refused += 1
                assert len(str(error).splitlines()) == 1
        assert tracemalloc.get_traced_memory()[1] < MAX_MEMORY
    finally:
        tracemalloc.stop()
    assert refused > count // 4


@each_archive
def test_damage_under_the_original_checksums_never_changes_a_pixel(name):
    expected = decode(ARCHIVES[name]())
    for _, pixels in survivors(name, mutate):
        assert_same(pixels, expected)


@each_archive
def test_damage_under_valid_checksums_gives_an_error_or_the_declared_picture(name):
    for mutant, pixels in survivors(name, mutate_inside):
        header = read_archive(io.BytesIO(mutant), MAX_PIXELS).header
        layout, metadata = header.layout, header.metadata
        if metadata.scaling or metadata.is_complex or metadata.carried:
            continue  # its values are in another type, or may be those of another array
        colour = layout.cube.planes(pixels) if layout.cube else np.atleast_3d(pixels)
        assert (*colour.shape[:2], colour.dtype) == (layout.height, layout.width, layout.dtype)
        has_special = header.special or header.chunk  # each chunk has its own
        assert has_special or np.isfinite(colour[..., : layout.channels]).all()
