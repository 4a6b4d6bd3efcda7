"""A TIFF comes back with its own tags, tiles and compression."""

import io
import random
import struct
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasterio.enums import Resampling

from pcacompress import (
    PCACompressError,
    ReadSettings,
    archive_info,
    decode,
    decode_file,
    encode,
)
from pcacompress.formats.read import open_contents, read_picture
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.tiff.restore import restore_tiff
from pcacompress.formats.write import with_errors_explained
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.packing import unpack_file
from pcacompress.settings.formats import FORMATS
from pcacompress.system import scratch
from tests.formats.maps import by_gdal, describe_bands, geotiff, storage_of, values_of
from tests.formats.restoring import (
    ODD_VALUES,
    mutated,
    ramp,
    refusals_of_damaged_sources,
    round_trip,
)
from tests.formats.skeletons import damaged_json
from tests.formats.stacks import tiff
from tests.formats.test_tiff_cubes import GREY, KINDS, several
from tests.pictures import assert_same, noise, photo, saved

TILES = {"tiled": True, "blockxsize": 32, "blockysize": 16}
MAKER_NOTE = (37500, "B", 12, b"at offset 99", True)


def taken_apart(source, **settings):
    """The skeleton and the arrays, without encoding, which might choose to store the file whole."""
    with open_contents(source, ReadSettings(**settings)) as contents:
        packed = contents.main.metadata.carried.files[MAIN_FILE]
        names = [array.name for array in contents.arrays]
        assert [item.shape for item in contents.arrays] == [
            item.values().shape for item in contents.pictures
        ]
        pictures = dict(zip(names, contents.pictures, strict=True))
    return Skeleton.from_bytes(unpack_file(packed, None), None), pictures


def restored(source, change=None, **settings):
    """Restore the file. `change` stands in for lossy coding, and returns new samples."""
    skeleton, pictures = taken_apart(source, is_lossy=bool(change), **settings)
    if change:
        pictures = {
            name: replace(item, colour=change(item.colour), loss="changed")
            for name, item in pictures.items()
        }
    restore_tiff(skeleton, pictures.__getitem__, stream := io.BytesIO())
    return stream.getvalue()


def opened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def tags_of(data):
    """Every page's tags, except those that hold offsets."""
    with opened(data) as file:
        return [
            {
                tag.code: repr(tag.value)
                for tag in page.tags
                if tag.code not in (273, 279, 324, 325, 330)
            }
            for page in file.pages
        ]


def unused_bytes(data):
    """The number of bytes that are not in a strip or a tile."""
    with opened(data) as file:
        return len(data) - sum(sum(page.databytecounts) for page in file.pages)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}], ids=str)
def test_an_uncompressed_file_comes_back_byte_for_byte(kind, options):
    data = tiff(noise(KINDS[kind][0]), **KINDS[kind][1], **options)
    assert restored(data) == data


@pytest.mark.parametrize("kind", KINDS)
def test_a_compressed_file_closes_up_around_smaller_segments(kind):
    shape, options = KINDS[kind]
    data = tiff(noise(shape), compression="lzw", predictor=True, byteorder=">", **options)
    back = restored(data, lambda values: values & 128)
    with opened(back) as file:
        assert_same(file.asarray(), noise(shape) & 128)
        assert all(page.offset % 2 == 0 for page in file.pages)
    assert tags_of(back) == tags_of(data)
    assert unused_bytes(back) <= unused_bytes(data) + 20 * len(tags_of(data))


@pytest.mark.parametrize(
    ("count", "dtype", "options"),
    [
        (1, "u2", {"compress": "lzw", "predictor": 2, "endianness": "big"}),
        (3, "u1", {"compress": "packbits", "interleave": "band"}),
        (2, "f4", {"compress": "deflate", "predictor": 3, "endianness": "big", **TILES}),
        (2, "f8", {"compress": "zstd", "predictor": 3, "bigtiff": "yes"}),
        (1, "f4", {"compress": "deflate", "predictor": 2}),
        (1, "i8", {"compress": "lzma", **TILES}),
        (1, "f4", {"nbits": 16}),
        (3, "u2", {"nbits": 12, "compress": "deflate", **TILES}),
        (1, "u1", {"nbits": 7}),
        (1, "u4", {"nbits": 20, "endianness": "big"}),
        (5, "i2", {"compress": "lerc_zstd", **TILES}),
        (1, "f4", {"compress": "lerc_deflate"}),
        (3, "u1", {"compress": "webp", "webp_lossless": "yes", **TILES}),
        (1, "c8", {"compress": "deflate"}),
        (2, "c16", {"interleave": "band", "endianness": "big"}),
        (1, "c8", {"dtype": "complex_int16", "endianness": "big"}),
        (1, "c8", {"dtype": "complex_int16", "compress": "lzw", "predictor": 2}),
    ],
    ids=str,
)
def test_gdal_reads_each_coding_as_it_reads_the_source(count, dtype, options):
    pixels = (noise((count, 40, 50)) // 2).astype(dtype)
    if pixels.dtype.kind == "c":
        pixels += -3j * pixels[:, ::-1]
    data = geotiff(pixels, **options)
    read = np.atleast_3d(taken_apart(data)[1]["0"].values())
    assert np.array_equal(read if read.shape == pixels.shape else read.transpose(2, 0, 1), pixels)
    back = restored(data)
    assert (by_gdal(back), storage_of(back)) == (by_gdal(data), storage_of(data))


@pytest.mark.parametrize("compression", ["group4", "group3", "tiff_ccitt", "packbits", "raw"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}], ids=str)
def test_a_page_of_one_bit_keeps_its_compression(compression, tags):
    data = saved(
        Image.fromarray(photo(48, 61)).convert("1"), "TIFF", compression=compression, tiffinfo=tags
    )
    back, shown = restored(data), np.asarray(Image.open(io.BytesIO(data)))
    assert_same(np.asarray(Image.open(io.BytesIO(back))), shown)
    assert_same(decode(encode(data)) > 0, shown)
    assert tags_of(back) == tags_of(data)


@pytest.mark.parametrize(("count", "shared"), [(1, True), (3, True), (3, False)])
def test_lerc_keeps_nan(count, shared):
    pixels = noise((count, 40, 50), np.float32)
    pixels[slice(None) if shared else 1, :20, 5:] = np.nan
    data = geotiff(pixels, compress="lerc", **TILES)
    np.testing.assert_equal(np.atleast_3d(decode(encode(data))), pixels.transpose(1, 2, 0))
    np.testing.assert_equal(values_of(restored(data)), pixels)


@pytest.mark.parametrize(
    "compression", [{"compress": "lerc"}, {"compress": "webp", "webp_lossless": 1}]
)
def test_alpha_that_lerc_and_webp_store_separately(compression):
    pixels = noise((4, 40, 50))
    pixels[3], pixels[3, :10] = 255, 0
    data = geotiff(pixels, photometric="rgb", alpha="yes", **TILES, **compression)
    assert_same(decode(encode(data)), values_of(data).transpose(1, 2, 0))
    assert_same(values_of(restored(data)), values_of(data))


@pytest.mark.parametrize("compress", ["none", "deflate"])
@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("f4", float(np.finfo("f4").min)), ("i2", 32767), ("f8", np.nan), ("u1", None)],
)
def test_absent_tiles_are_no_data_and_stay_absent(dtype, nodata, compress):
    pixels = ramp((1, 48, 64), dtype) + 1
    pixels[:, :32, :32] = nodata or 0
    data = geotiff(pixels, nodata=nodata, sparse_ok=True, compress=compress, **TILES)
    np.testing.assert_equal(decode(encode(data)), pixels[0])
    with opened(back := restored(data)) as file:
        assert file.pages.first.databytecounts.count(0) == 2
    assert by_gdal(back) == by_gdal(data)


@pytest.mark.parametrize(
    "options",
    [{"photometric": "minisblack"}, {"interleave": "band"}, {"photometric": "ycbcr"}],
    ids=str,
)
def test_jpeg_is_kept_when_exact_and_otherwise_becomes_deflate(folder, options):
    mask = noise((48, 64)) > 50
    data = geotiff(
        photo().transpose(2, 0, 1), lambda out: out.write_mask(mask), compress="jpeg", **options
    )
    assert round_trip("a.tif", data)[1] == data
    back, read = restored(data, lambda values: values), decode("a.npz")
    if "ycbcr" not in options.values():  # decoders differ in how they enlarge chroma
        assert abs(values_of(back).astype(int) - values_of(data)).max() <= 1
    assert_same(values_of(back), read if len(read) == 3 else read.transpose(2, 0, 1))
    assert storage_of(back)[1]["COMPRESSION"] == "DEFLATE"
    assert by_gdal(back) | {"values": 0} == by_gdal(data) | {"values": 0}


@pytest.mark.parametrize("bound", [0.8, 1, 2.5, 4])
def test_complex_integers_stay_within_a_bound(folder, bound):
    parts = noise((2, 1, 60, 60)).astype(np.float32)
    data = geotiff(parts[0] + 1j * parts[1], dtype="complex_int16")
    back = round_trip("a.tif", data, max_error=bound)[1]
    assert abs(values_of(back) - values_of(data)).max() <= bound


def with_overviews(resampling):
    def edit(dataset):
        dataset.update_tags(1, STATISTICS_MEAN=3, wavelength=400)
        dataset.write_mask(np.indices(dataset.shape)[0] > 20)
        dataset.build_overviews([2, 4], resampling)

    return edit


@pytest.mark.parametrize("resampling", [Resampling.nearest, Resampling.average])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_overviews_and_statistics_are_carried_until_they_would_be_stale(resampling, interleave):
    pixels = noise((2, 64, 96)).astype(np.int16)
    pixels[:, :21] = -9999
    options = {"nodata": -9999, "compress": "deflate", "interleave": interleave, **TILES}
    data = geotiff(pixels, with_overviews(resampling), **options)
    exact, changed = (
        restored(data),
        restored(data, lambda values: values + 1000 * (values >= 0).astype("i2")),
    )
    assert by_gdal(exact) == by_gdal(data)
    assert by_gdal(changed)["tags"][1] == {"wavelength": "400"}
    assert storage_of(changed) == storage_of(data)
    for level in 0, 1:
        assert_same(values_of(exact, overview_level=level), values_of(data, overview_level=level))
    source = values_of(data, overview_level=0)
    assert np.array_equal(values_of(changed, overview_level=0), source + 1000 * (source >= 0))


def test_a_cloud_optimised_file_stays_one():
    pixels, mask = noise((3, 150, 200)), noise((150, 200)) > 50
    data = geotiff(pixels, lambda out: out.write_mask(mask), "COG", blocksize=128, compress="lzw")
    back = restored(data, lambda values: values & 128)
    assert storage_of(back)[::2] == storage_of(data)[::2]
    assert storage_of(back)[1]["LAYOUT"] == "COG"
    assert by_gdal(back) == by_gdal(data) | {"values": (pixels & 128).tobytes()}
    with opened(back) as file:
        tiles = sorted(
            run
            for page in file.pages
            for run in zip(page.dataoffsets, page.databytecounts, strict=True)
        )
        assert max(page.offset for page in file.pages) < tiles[0][0]
    ends = [offset + length for offset, length in tiles]
    assert [offset - 8 for offset, _ in tiles[1:]] + [len(back) - 4] == ends
    for (offset, length), end in zip(tiles, ends, strict=True):
        assert back[offset - 4 : offset] == struct.pack("<I", length)
        assert back[end : end + 4] == back[end - 4 : end]


@pytest.mark.parametrize(
    "change", [lambda values: values & 128, lambda values: noise(values.shape)]
)
def test_nothing_moves_in_a_file_with_offsets_that_we_do_not_know(change):
    pixels = ramp((3, 40, 50), np.uint8)
    data = tiff(pixels, compression="zlib", rowsperstrip=8, extratags=[MAKER_NOTE], **GREY)
    with opened(data) as source, opened(restored(data, change)) as back:
        assert [page.offset for page in back.pages] == [page.offset for page in source.pages]
        assert_same(back.asarray(), change(pixels.transpose(1, 2, 0)).transpose(2, 0, 1))


def test_lengths_of_16_bits_are_widened_when_a_strip_outgrows_them():
    data = bytearray(
        tiff(np.zeros((2, 300, 300), np.uint8), compression="zlib", rowsperstrip=300, **GREY)
    )
    with opened(data) as file:
        for page in file.pages:
            struct.pack_into("<H", data, page.tags[279].offset + 2, 3)
    with opened(restored(data, lambda values: noise(values.shape))) as back:
        assert_same(back.asarray(), noise((300, 300, 2)).transpose(2, 0, 1))


@pytest.mark.parametrize("options", [{"imagej": True}, GREY], ids=str)
def test_a_stack_with_one_directory(options):
    data = tiff(noise((5, 6, 7), np.uint16), truncate=True, byteorder=">", **options)
    assert restored(data) == restored(data, metadata="safe") == data


def lsm(pixels):
    """Zeiss's layout, from (Z, C, H, W): a thumbnail follows each page."""
    depth, channels, height, width = pixels.shape
    head = struct.pack("<I9i", 0x0400494C, 512, width, height, depth, channels, 1, 2, 8, 8)
    stream, tag = io.BytesIO(), (34412, "B", 512, head.ljust(512, b"\0"), True)
    with tifffile.TiffWriter(stream) as writer:
        options = {"planarconfig": "separate", "metadata": None}
        for number, page in enumerate(pixels):
            writer.write(page, extratags=[] if number else [tag], **options, **GREY)
            writer.write(noise((3, 8, 8)), subfiletype=1, photometric="rgb", **options)
    data = stream.getvalue()
    # Zeiss points to a page's two depths, though they would fit in their entry.
    inline, pointer = struct.pack("<HHI2H", 258, 3, 2, 16, 16), struct.pack("<I", len(data))
    return data.replace(inline, inline[:8] + pointer) + struct.pack("<2H", 16, 16)


def stk(pixels):
    """MetaMorph's layout: one directory, whose tags count the planes."""
    planes = np.tile(np.array([1, 1, 2451545, 0, 2451545, 0], "<u4"), len(pixels))
    tags = [(33628, "I", 2, (0, 1), True), (33629, "2I", 3 * len(pixels), planes, True)]
    data = bytearray(tiff(pixels[0], extratags=tags, metadata=None) + pixels[1:].tobytes())
    with opened(data) as file:
        for code, count in (33628, 1), (33629, len(pixels)):
            struct.pack_into("<I", data, file.pages.first.tags[code].offset + 4, count)
    return bytes(data)


@pytest.mark.parametrize(("write", "shape"), [(lsm, (3, 2, 20, 30)), (stk, (4, 20, 30))])
def test_a_vendors_stack_comes_back_byte_for_byte(write, shape):
    data = write(pixels := noise(shape, np.uint16))
    assert_same(taken_apart(data)[1]["0"].values().squeeze(), pixels)
    assert restored(data) == data
    assert_same(tifffile.imread(io.BytesIO(restored(data, np.invert))).squeeze(), ~pixels)


def test_an_ome_pyramid_keeps_its_sub_pages():
    stream, pixels = io.BytesIO(), noise((2, 32, 48), np.uint16)
    with tifffile.TiffWriter(stream, ome=True, bigtiff=True) as writer:
        writer.write(pixels, subifds=1, compression="zlib", **GREY)
        writer.write(pixels[:, ::2, ::2], subfiletype=1, compression="zlib", **GREY)
    for change in None, np.invert:
        with opened(restored(stream.getvalue(), change)) as back:
            expected = change(pixels) if change else pixels
            assert_same(back.series[0].levels[1].asarray(), expected[:, ::2, ::2])


def test_each_series_is_an_array_with_its_own_bound(folder):
    cells, nuclei = noise((3, 40, 50), np.uint16) // 64, noise((2, 30, 30), np.uint16) // 64
    with tifffile.TiffWriter("source.tif", ome=True) as writer:
        for name, array in ("cells", cells), ("nuclei", nuclei):
            writer.write(array, metadata={"Name": name, "axes": "ZYX"}, **GREY)
    data = Path("source.tif").read_bytes()
    assert round_trip("a.tif", data)[1] == data
    assert [array.name for array in archive_info("a.npz").arrays] == ["cells", "nuclei"]
    with opened(round_trip("a.tif", data, max_error={"nuclei": 9})[1]) as back:
        assert_same(back.series[0].asarray(), cells)
        assert 0 < abs(back.series[1].asarray().astype(int) - nuclei).max() <= 9


@pytest.mark.parametrize(
    "data",
    [
        tiff(ramp((3, 20, 30, 3), np.uint16)),
        tiff(ramp((3, 3, 20, 30), np.uint16), photometric="rgb", planarconfig="separate"),
        tiff(ramp((20, 30, 5), np.uint16), planarconfig="contig", **GREY),
        tiff(ramp((3, 20, 30), np.uint8), photometric="miniswhite"),
        several(*(ramp((20, 30 + n), np.uint16) for n in range(3)), metadata=None),
    ],
    ids=["colour", "planar colour", "bands", "white at zero", "unlike pages"],
)
def test_a_frame_is_the_same_in_encode_and_decode(data):
    assert_same(
        decode(encode(data, lossless=True), frame=2), decode(encode(data, frame=2, lossless=True))
    )


def test_a_frame_keeps_the_tiles_and_the_compression(folder):
    data = geotiff(ramp((3, 40, 50), np.uint16), compress="lzw", predictor=2, **TILES)
    Path("all.npz").write_bytes(encode(data))
    Path("one.npz").write_bytes(encode(data, frame=1))
    for report in decode_file("all.npz", "a.tif", frame=1), decode_file("one.npz", "b.tif"):
        with tifffile.TiffFile(report.output) as back:
            page = back.pages.first
            assert (page.tile, page.compression, page.predictor) == ((16, 32), 5, 2)


def test_a_photo_is_lossy_and_keeps_its_tiles_and_compression(folder):
    data = tiff(photo(96, 128), tile=(32, 32), compression="lzw", predictor=True)
    report, back = round_trip("a.tif", data)
    assert (report.method, tags_of(back)) == ("patch", tags_of(data))
    assert_same(tifffile.imread(io.BytesIO(back)), decode("a.npz"))


def test_a_world_file_comes_back(run):
    Path("map.tif").write_bytes(tiff(photo()))
    Path("map.tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    run("encode", "map.tif", "-o", "map.npz")
    run("decode", "map.npz", "-o", "back.tif")
    with rasterio.open("back.tif") as back:
        assert back.transform[:6] == (2, 0, 100, 0, -2, 200)
        assert_same(back.read(), photo().transpose(2, 0, 1))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_array_that_lies_in_a_file(tmp_path, monkeypatch, compression):
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    pixels, path = ramp((2, 700, 800), np.uint16, 60000), tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, byteorder=">", compression=compression, **GREY)
    with scratch.scratch_in(tmp_path), opened(restored(path)) as back:
        assert_same(back.asarray(), pixels)


def small_files():
    pixels = ramp((2, 32, 48), np.uint16)
    return [
        geotiff(pixels, with_overviews(Resampling.average), compress="lzw", **TILES),
        geotiff(pixels, describe_bands, "COG", compress="lerc"),
        tiff(pixels, imagej=True, truncate=True),
        tiff(photo(16, 16), compression="zlib", extratags=[MAKER_NOTE], photometric="rgb"),
    ]


@pytest.mark.parametrize("index", range(4))
def test_a_damaged_source_gives_an_archive_or_one_line(index):
    assert refusals_of_damaged_sources(small_files()[index], 600, 60) > 0


@pytest.mark.parametrize("index", range(4))
def test_a_damaged_skeleton_gives_a_small_file_or_one_line(index):
    data, rng, accepted = small_files()[index], random.Random(index), 0
    skeleton, pictures = taken_apart(data, is_lossy=True, metadata="all")
    picture, stream = replace(pictures["0"], loss="changed"), io.BytesIO()
    odd_values = [*ODD_VALUES, 1, 2, 5, 8, 2**20, 2**31]
    for attempt in range(300):
        changed = replace(
            skeleton, instructions=damaged_json(skeleton.instructions, rng, odd_values)
        ).to_bytes()
        with suppress(PCACompressError):
            damaged = Skeleton.from_bytes(
                changed if attempt % 2 else mutated(skeleton.to_bytes(), rng, 900), None
            )
            write = with_errors_explained(
                FORMATS["TIFF"], partial(restore_tiff, damaged, lambda _: picture)
            )
            write(stream := io.BytesIO())
            accepted += 1
        assert len(stream.getvalue()) < 10 * len(data)
    assert 0 < accepted < 300


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_alpha_beside_min_is_white_grey_is_not_inverted(planar):
    pixels = noise((2, 20, 30) if planar == "separate" else (20, 30, 2))
    data = tiff(pixels, photometric="miniswhite", planarconfig=planar, extrasamples=[2])
    assert restored(data) == data


@pytest.mark.parametrize(
    "options", [{}, {"lossless": True}, {"quality": 50}, {"max_error": 2}], ids=str
)
@pytest.mark.parametrize("step", [1, 2], ids=["full size", "half size"])
def test_an_unmarked_sub_page_is_not_taken_for_an_overview(folder, options, step):
    stream, layer = io.BytesIO(), photo()[::-step, ::step]
    with tifffile.TiffWriter(stream) as writer:
        writer.write(photo(), subifds=1, metadata=None)
        writer.write(layer, metadata=None)
    with opened(round_trip("a.tif", stream.getvalue(), **options)[1]) as back:
        assert_same(back.pages.first.pages[0].asarray(), layer)
    assert "its sub-pages" in " ".join(decode_file("a.npz", "a.png").notes)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("alpha", [[], [2]], ids=["opaque", "alpha"])
def test_a_cmyk_map_is_not_turned(alpha, orientation):
    def read(orientation):
        tags = [(33550, "d", 3, (30, 30, 0), True), (274, "H", 1, orientation, True)]
        inks = noise((20, 30, 4 + len(alpha)))
        options = {"planarconfig": "contig", "extrasamples": alpha or None, "extratags": tags}
        return read_picture(tiff(inks, photometric="separated", **options))

    assert_same(read(orientation).to_array(), read(1).to_array())
    assert "geotiff" in read(orientation).metadata.science


def test_a_lossy_cmyk_picture_keeps_its_orientation_tag_beside_its_world_file(folder):
    Path("map.tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    data = saved(Image.fromarray(photo(48, 64)).convert("CMYK"), "TIFF", tiffinfo={274: 6})
    with opened(round_trip("map.tif", data, quality=50)[1]) as back:
        page = back.pages.first
        assert (page.shape, page.tags.valueof(274)) == ((48, 64, 3), 6)
    assert Path("back.tfw").read_text() == Path("map.tfw").read_text()


def cmyk_pages(*orientations):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for inks, orientation in zip(noise((2, 20, 30, 4)), orientations, strict=True):
            tags = [(274, "H", 1, orientation, True)]
            writer.write(inks, photometric="separated", extratags=tags, metadata=None)
    return stream.getvalue()


@pytest.mark.parametrize("orientations", [(3, 3), (6, 6), (1, 8)], ids=str)
def test_the_pages_of_a_cmyk_cube_are_not_turned(orientations):
    data, expected = cmyk_pages(*orientations), read_picture(cmyk_pages(1, 1)).to_array()
    picture = read_picture(data)
    assert_same(picture.to_array(), expected)
    assert_same(read_picture(data, ReadSettings(frame=1)).to_array(), expected[1])
    assert picture.metadata.science.get("display", {}).get("orientation", 1) == orientations[0]
    assert ("orientation tags" in " ".join(picture.notes)) == (len(set(orientations)) > 1)
