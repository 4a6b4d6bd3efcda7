"""TIFFs with many pages or bands: reading them whole or by frame, and writing them anew."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from pcacompress import ImageError, LimitError
from pcacompress.formats.tiff import write
from tests.formats.stacks import band, saved_as, stored, tiff
from tests.pictures import assert_same, noise, photo, saved

GREY = {"photometric": "minisblack"}
BARE = {"metadata": None}
KINDS = {
    "pages": ((5, 20, 33), GREY | BARE),
    "colour pages": ((2, 20, 33, 3), {"photometric": "rgb"} | BARE),
    "planar colour pages": ((2, 3, 20, 33), {"photometric": "rgb", "planarconfig": "separate"}),
    "bands": ((20, 33, 5), GREY | BARE | {"planarconfig": "contig"}),
    "planar bands": ((5, 20, 33), GREY | BARE | {"planarconfig": "separate"}),
    "tiled bands": ((20, 33, 5), GREY | {"planarconfig": "contig", "tile": (16, 16)}),
    "infrared": ((20, 33, 4), {"photometric": "rgb", "extrasamples": [0]} | BARE),
    "volume": ((5, 20, 33), GREY | BARE | {"volumetric": True, "tile": (2, 16, 16)}),
    "white at zero": ((5, 20, 33), {"photometric": "miniswhite"} | BARE),
    "shaped": ((2, 1, 5, 20, 33), GREY),
    "named": ((2, 5, 20, 33), GREY | {"metadata": {"axes": "TEYX", "spacing": 2.5}}),
    "imagej": ((2, 3, 2, 20, 33), {"imagej": True, "metadata": {"axes": "TZCYX"}}),
    "imagej colour": ((2, 20, 33, 3), {"imagej": True, "metadata": {"axes": "TYXS"}}),
    "imagej table": ((2, 20, 33), {"imagej": True, "colormap": noise((3, 256), np.uint16)}),
    "ome": ((2, 3, 2, 20, 33), GREY | {"ome": True, "metadata": {"axes": "CTZYX"}}),
    "ome colour": ((2, 2, 2, 20, 33, 3), {"ome": True, "metadata": {"axes": "TCZYXS"}}),
    "ome modulo": ((2, 3, 20, 33), GREY | {"ome": True, "metadata": {"axes": "THYX"}}),
}


def by_tifffile(data):
    """The file's array, and its axes and display settings, as tifffile reads them."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        (series,) = file.series
        page = series.keyframe
        display = page.photometric, page.extrasamples, np.asarray(page.colormap).tolist()
        return series.asarray(), (series.axes, display, file.imagej_metadata)


def several(*arrays, ome=False, **options):
    """A TIFF in which each array is written as a series of its own."""
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, ome=ome) as writer:
        for array in arrays:
            writer.write(array, **GREY, **options)
    return stream.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tifffile_reads_the_output_as_the_source(kind, compression):
    shape, options = KINDS[kind]
    pixels = noise(shape)
    data = tiff(pixels, compression=compression, byteorder=">", **options)
    picture = stored(data, metadata="all")
    assert_same(picture.to_array(), pixels)
    assert not picture.notes
    values, description = by_tifffile(saved_as(picture))
    assert_same(values, pixels)
    assert description == by_tifffile(data)[1]
    last = picture.layout.channels - 1
    assert_same(by_tifffile(saved_as(band(picture, last), ".tif"))[0], picture.colour[..., last])


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"white at zero", "imagej table"}))
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_one_frame(kind, compression):
    shape, options = KINDS[kind]
    data = tiff(noise(shape), compression=compression, **options)
    expected = stored(data).colour[..., 3:6] if "colour" in kind else stored(data).colour[..., 1]
    frame = stored(data, frame=1)
    assert_same(frame.to_array(), expected)
    assert_same(by_tifffile(saved_as(frame, ".tif"))[0], expected)


def test_a_frame_is_read_without_the_rest():
    pixels = noise((5, 20, 33))
    data = bytearray(tiff(pixels, planarconfig="separate", compression="zlib", **GREY))
    data[-20:] = bytes(20)
    assert_same(stored(data, frame=1).to_array(), pixels[1])
    with pytest.raises(ImageError, match="damaged"):
        stored(data)


@pytest.mark.parametrize("mode", ["RGB", "P", "1", "CMYK", "LA"])
def test_pages_that_pillow_wrote(mode):
    first, second = (Image.fromarray(part).convert(mode) for part in (photo(), photo()[::-1]))
    data = saved(first, "TIFF", save_all=True, append_images=[second])
    pages = np.stack([stored(data, frame=number).to_array() for number in (0, 1)])
    assert_same(stored(data).to_array(), pages)
    assert_same(stored(saved_as(stored(data))).to_array(), pages)


def test_frames_written_one_by_one_are_a_cube():
    pixels = noise((3, 6, 7))
    assert_same(stored(several(*pixels)).to_array(), pixels)


@pytest.mark.parametrize("options", [{}, {"ome": True}])
def test_several_series_need_a_choice(options):
    first, second = noise((2, 6, 7)), noise((5, 6, 7), seed=1)
    data = several(first, second, **options)
    with pytest.raises(ImageError, match=r"2 arrays.*--array"):
        stored(data)
    assert_same(by_tifffile(saved_as(stored(data, array="Image1" if options else "1")))[0], second)


@pytest.mark.parametrize("odd", [noise((5, 7)), noise((6, 7), np.int8)])
def test_one_unlike_page_among_many(odd):
    pages = [*noise((3, 6, 7)), odd, *noise((8, 6, 7))]
    data = several(*pages, **BARE)
    with pytest.raises(ImageError, match=r"12 arrays.*--array"):
        stored(data)
    assert_same(stored(data, frame=3).to_array(), odd)


@pytest.mark.parametrize("kind", ["pages", "shaped", "imagej", "ome", "bands"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cube_cut_short_is_refused(kind, compression):
    shape, options = KINDS[kind]
    data = tiff(noise(shape), compression=compression, **options)
    for share in 0.3, 0.6:
        with pytest.raises(ImageError, match="cut short"):
            stored(data[: int(len(data) * share)])
    with pytest.raises(LimitError, match="samples"):
        stored(data, max_pixels=1000)


def deep_volume(slices):
    data = bytearray(tiff(noise((2, 4, 4)), volumetric=True, **GREY, **BARE))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        struct.pack_into("<I", data, file.pages.first.tags["ImageDepth"].valueoffset, slices)
    return data


def described(text):
    return tiff(noise((4, 4)), description=text, **BARE)


@pytest.mark.parametrize("slices", [900_000, 10_000_000])
@pytest.mark.parametrize(
    "make",
    [
        deep_volume,
        lambda count: described(f"ImageJ=1\nimages={count}\nslices={count}"),
        lambda count: described(f'{{"shape": [{count}, 4, 4]}}'),
        lambda count: described(
            '<OME><Image><Pixels DimensionOrder="XYZCT" SizeX="4" SizeY="4" SizeC="1" SizeT="1" '
            f'SizeZ="{count}"><TiffData/></Pixels></Image></OME>'
        ),
    ],
)
def test_a_small_file_that_declares_much_takes_no_memory(make, slices):
    data = make(slices)
    stored(tiff(noise((5, 6, 7))))  # do the imports now, so that their memory is not counted
    tracemalloc.start()
    try:
        with pytest.raises((LimitError, ImageError)):
            stored(data)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_bigtiff_with_exif(monkeypatch):
    monkeypatch.setattr(write, "LARGEST_CLASSIC", 100)
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    data = saved_as(stored(saved(photo(), "PNG", exif=exif.tobytes())), ".tif")
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        assert file.is_bigtiff
        assert file.pages.first.tags["ExifTag"].value == {"DateTimeOriginal": "2020:01:02 03:04:05"}
