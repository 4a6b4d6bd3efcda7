"""A batch replaces or removes a file only if nothing is lost by it."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from pcacompress import (
    EncodeSettings,
    ReadSettings,
    compare_many,
    decode_many,
    encode,
    encode_many,
)
from pcacompress.batch.guard import first_free_number, kept_name
from tests.batch.test_batch import files
from tests.batch.test_library import command
from tests.pictures import noise, photo, saved

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links")
LOSSY = EncodeSettings(quality=30)


def put(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return data


def picture(seed=0):
    """A file that is stored without compression, so that its archive is always the smaller."""
    return saved(np.roll(photo(), 9 * seed, axis=1), "BMP")


def contents(top="."):
    return {name: Path(top, name).read_bytes() for name in files(top)}


def mirror(settings=LOSSY, reading=None, **options):
    return encode_many("in", "out", settings, reading, jobs=1, **options)


def cube(name):
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, noise((5, 20, 20), "u2"))
    return Path(name).read_bytes()


@pytest.mark.parametrize("options", [{}, {"skip_existing": True}, {"copy_others": True}])
def test_the_archive_of_a_deleted_photo_outlives_its_namesakes(folder, options):
    archives = []
    for seed in range(3):
        put("in/a.bmp", picture(seed))
        if seed:
            before = contents()
            (failure,) = mirror(**options).failures
            assert failure.reason.endswith("add --force to move it aside")
            assert contents() == before
        totals = mirror(force=True, **options)
        archives.append(Path("out/a.npz").read_bytes())
    assert totals.moved_aside == {Path("out/a.npz"): Path("out/a.kept-2.npz")}
    names = "a.kept-1.npz", "a.kept-2.npz", "a.npz"
    assert contents("out") == dict(zip(names, archives, strict=True))

    audit = compare_many("in", "out", jobs=1)
    assert (audit.faults, [path.name for path in audit.orphans]) == ([], list(names[:2]))
    assert not mirror(force=True, **options).moved_aside
    decode_many("out", "back", format="source", jobs=1)
    assert files("back") == ["a.bmp", "a.kept-1.bmp", "a.kept-2.bmp"]


def test_an_unrelated_photo_in_the_output_folder_is_kept(folder):
    put("lib/inbox/IMG_1.bmp", picture())
    mine = put("lib/IMG_1.bmp", picture(1))
    line = "encode", "lib/inbox", "-o", "lib", "--copy-others", "-j1", "-q30"
    command(*line, code=1)
    assert files("lib") == ["IMG_1.bmp", "inbox/IMG_1.bmp"]
    printed = command(*line, "--force").stdout
    assert f"moved aside: {Path('lib/IMG_1.bmp')} -> {Path('lib/IMG_1.kept-1.bmp')}\n" in printed
    assert printed.endswith(", 1 moved aside\n")
    assert Path("lib/IMG_1.kept-1.bmp").read_bytes() == mine


def test_a_true_copy_is_never_removed_for_a_lossy_archive(folder):
    put("out/a.bmp", put("in/a.bmp", picture()))
    assert not mirror(force=True, copy_others=True).moved_aside
    assert files("out") == ["a.bmp", "a.npz"]


def test_a_users_own_npz_is_kept_and_json_names_it(folder):
    Path("in").mkdir()
    np.save("in/run.npy", photo())
    np.savez("in/run.npz", results=[1, 2])
    record = json.loads(command("encode", "in", "--force", "--json", "-j1").stdout)
    assert record["moved_aside"] == {str(Path("in/run.npz")): str(Path("in/run.kept-1.npz"))}
    with np.load("in/run.kept-1.npz") as mine:
        assert mine["results"].tolist() == [1, 2]


def test_what_holds_nothing_of_its_own_is_replaced(folder):
    put("in/a.bmp", picture())
    put("in/same.txt", put("out/same.txt", b"notes"))
    put("in/cut.mov", put("out/cut.mov", b"the first half") + b", and the second")
    put("in/empty.txt", put("out/empty.txt", b"") + b"words")
    put("out/a.npz", encode("in/a.bmp", lossless=True))
    totals = mirror(force=True, copy_others=True)
    assert (totals.written, totals.copied, totals.moved_aside) == (1, 3, {})
    assert Path("out/a.npz").read_bytes() == encode("in/a.bmp", quality=30)
    assert Path("out/cut.mov").read_bytes() == Path("in/cut.mov").read_bytes()


@pytest.mark.parametrize("old", [b"notes, and more", b"NOTES"])
def test_a_copy_that_differs_is_moved_aside(folder, old):
    put("in/a.txt", b"notes")
    put("out/a.txt", old)
    mirror(force=True, copy_others=True)
    assert contents("out") == {"a.kept-1.txt": old, "a.txt": b"notes"}


def test_an_archive_is_kept_when_its_successor_is_held_back_or_unreadable(folder):
    old = put("out/a.npz", put("out/b.npz", encode(picture())))
    put("in/a.bmp", saved(photo(2, 2), "BMP"))
    assert mirror(force=True, skip_if_larger=True).skipped == 1
    put("in/b.bmp", b"no picture")
    (failure,) = mirror(force=True, copy_others=True).failures
    assert failure.moved_aside == {Path("out/b.npz"): Path("out/b.kept-1.npz")}
    assert files("out") == ["a.bmp", "a.kept-1.npz", "b.bmp", "b.kept-1.npz"]
    assert Path("out/a.kept-1.npz").read_bytes() == Path("out/b.kept-1.npz").read_bytes() == old


def test_nothing_moves_for_a_file_that_then_fails(folder):
    put("in/a.bmp", b"no picture")
    put("out/a.npz", b"precious")
    assert mirror(force=True).failures
    assert contents("out") == {"a.npz": b"precious"}


def test_nothing_is_moved_to_where_an_output_will_go(folder):
    put("in/a.bmp", picture())
    put("in/a.kept-1.bmp", picture(1))
    put("out/a.npz", b"precious")
    assert mirror(force=True).moved_aside == {Path("out/a.npz"): Path("out/a.kept-2.npz")}
    assert Path("out/a.kept-2.npz").read_bytes() == b"precious"
    assert first_free_number(["a.kept-1.kept-7.bmp", "b.kept-2"]) == 8


def test_a_file_that_cannot_be_moved_aside_stays(folder):
    name = "a" * 250
    put(f"in/{name}.bmp", picture())
    put(f"out/{name}.npz", b"precious")
    assert "cannot move aside" in mirror(force=True).failures[0].reason
    assert contents("out") == {f"{name}.npz": b"precious"}


def test_a_namesake_without_a_suffix_takes_the_short_name(folder):
    put("in/a.bmp", picture())
    mirror()
    put("in/a", picture(1))
    assert mirror(force=True).written == 2
    assert files("out") == ["a.bmp.npz", "a.kept-1.npz", "a.npz"]


def test_a_picture_named_like_an_archive_is_only_copied(folder):
    data = put("in/a.npz", picture())
    for _ in range(2):
        mirror(force=True, copy_others=True)
        assert contents("out") == {"a.npz": data}


@posix_only
@pytest.mark.parametrize("leads_to", ["photo.png", "nowhere"])
def test_a_link_is_moved_aside_and_never_written_through(folder, leads_to):
    put("in/a.txt", b"notes")
    Path("out").mkdir()
    Path("out/a.txt").symlink_to(folder / leads_to)
    before = Path("photo.png").read_bytes()
    assert mirror(copy_others=True, skip_existing=True).failures
    mirror(force=True, copy_others=True)
    assert Path("out/a.kept-1.txt").readlink() == folder / leads_to
    assert (Path("photo.png").read_bytes(), Path("out/a.txt").read_bytes()) == (before, b"notes")
    assert not Path("nowhere").exists()


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("a.npz", "a.kept-1.npz"),
        ("a.JPG.npz", "a.kept-1.JPG.npz"),
        ("a.decoded.png", "a.kept-1.decoded.png"),
        ("2020.01.02 at 10.30.3gp", "2020.01.02 at 10.30.kept-1.3gp"),
        ("README", "README.kept-1"),
        (".profile", ".profile.kept-1"),
        ("a\nb.txt", "a\nb.kept-1.txt"),
    ],
)
def test_a_kept_file_keeps_its_suffixes(name, kept):
    assert kept_name(Path("in", name), 1) == Path("in", kept)


@pytest.mark.parametrize("format", ["source", "png", "tif", "jpg", "fits"])
def test_decoding_keeps_an_edited_picture_and_replaces_an_unchanged_one(folder, format):
    put("out/a.npz", encode(picture(), quality=30))

    def restore():
        return decode_many("out", "back", format=format, force=True, jobs=1)

    restore()
    ((name, restored),) = contents("back").items()
    assert (restore().written, files("back")) == (1, [name])
    put(f"back/{name}", b"retouched")
    (kept,) = restore().moved_aside.values()
    assert contents("back") == {name: restored, kept.name: b"retouched"}


def test_an_archive_of_one_frame_never_passes_for_the_stack(folder):
    cube("in/a.tif")
    first = ReadSettings(frame=0)
    mirror(None, first)
    frame = Path("out/a.npz").read_bytes()
    assert mirror(None, first, skip_existing=True).skipped == 1
    assert "only one frame" in mirror(None, skip_existing=True).failures[0].reason
    assert [one.status for one in compare_many("in", "out", jobs=1).faults] == ["partial"]
    assert not compare_many("in", "out", first, pictures_only=True, jobs=1).faults
    assert "--pictures-only" in command("compare", "in", "out", "--frame=0", code=2).stderr
    assert mirror(None, skip_existing=True, force=True).written == 1
    assert Path("out/a.kept-1.npz").read_bytes() == frame


@pytest.mark.parametrize(
    "line",
    [
        "in/a.npz -o in/a.tif",
        "in/a.npz --format source",
        "in --format source",
    ],
)
def test_an_archive_of_one_frame_never_replaces_the_stack(folder, line):
    cube("in/a.tif")
    command("encode", "in/a.tif", "--frame=1")
    before = contents()
    assert "original" in command("decode", *line.split(), "--force", code=1).stderr
    assert contents() == before


def test_a_crop_replaces_neither_the_original_nor_a_whole_picture(folder):
    original = put("in/a.bmp", picture())
    mirror()
    options = {"format": "source", "force": True, "jobs": 1}
    assert decode_many("out", "in", crop=(0, 0, 8, 8), **options).failures
    assert contents("in") == {"a.bmp": original}
    decode_many("out", "back", **options)
    decode_many("out", "back", crop=(0, 0, 8, 8), **options)
    with Image.open("back/a.bmp") as crop, Image.open("back/a.kept-1.bmp") as whole:
        assert (crop.size, whole.size) == ((8, 8), (64, 48))


def test_an_archive_of_one_frame_can_be_decoded_again(folder):
    cube("in/a.tif")
    command("encode", "in/a.tif", "--frame=1")
    for _ in range(2):
        command("decode", "in/a.npz", "--format", "tif", "--force")
        command("decode", "in", "-o", "back", "--format", "source", "--force")
    assert files("back") == ["a.tif"]


@pytest.mark.parametrize(
    ("made", "asked", "is_enough"),
    [
        ({"quality": 90}, {"lossless": True}, False),
        ({"max_error": 1}, {"lossless": True}, False),
        ({"lossless": True}, {"lossless": True}, True),
        ({"quality": 100}, {"max_error": 200}, False),
        ({"max_error": 3}, {"max_error": 2}, False),
        ({"max_error": 3}, {"max_error": 3}, True),
        ({"max_error": 3}, {"max_error": "0.5%"}, False),
        ({"max_error": "2%"}, {"max_error": "2%"}, True),
        ({"lossless": True}, {"max_error": 0}, True),
        ({"quality": 10}, {}, True),
    ],
)
def test_an_archive_is_up_to_date_only_if_as_exact_as_asked(folder, made, asked, is_enough):
    put("in/a.bmp", picture())
    mirror(EncodeSettings(**made))
    totals = mirror(EncodeSettings(**asked), skip_existing=True)
    assert totals.skipped == is_enough
    assert all(one.reason.endswith("--force to replace it") for one in totals.failures)
    totals = mirror(EncodeSettings(**asked), skip_existing=True, force=True)
    assert (totals.skipped, totals.written, files("out")) == (is_enough, not is_enough, ["a.npz"])


def test_lossless_asks_for_the_metadata_too_unless_told_otherwise(folder):
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (48.0, 8.0, 14.0)}
    put("in/a.png", saved(photo(), "PNG", exif=exif, compress_level=0))
    lossless, safe = EncodeSettings(lossless=True), ReadSettings(metadata="safe")
    mirror(lossless, safe)
    assert mirror(lossless, safe, skip_existing=True).skipped == 1
    (failure,) = mirror(lossless, ReadSettings(metadata="all"), skip_existing=True).failures
    assert "is not lossless" in failure.reason
    mirror(lossless, force=True)
    (failure,) = mirror(lossless, safe, skip_existing=True).failures
    assert "holds metadata that --metadata safe leaves out" in failure.reason


@pytest.mark.parametrize("top", ["in", "out"])
def test_a_folder_with_an_archives_name_is_left_alone(folder, top):
    put("in/a.bmp", picture())
    put(f"{top}/a.npz/notes", b"precious")
    mirror(force=True, copy_others=True)
    assert files("out") == ["a.bmp.npz", "a.npz/notes"]
    assert not compare_many("in", "out", jobs=1).faults
