"""`compare PHOTOS ARCHIVES` passes only if the originals could safely be deleted."""

import os
from pathlib import Path

import pytest

from pcacompress import compare_many, decode_many, encode
from pcacompress.archive import read_archive, write_archive
from tests.batch.test_batch import files
from tests.batch.test_library import command
from tests.batch.test_no_loss import contents, mirror, picture, posix_only, put
from tests.pictures import photo

COMPARE = "compare", "in", "out", "-j1"


@pytest.fixture(autouse=True)
def library(folder):
    put("in/a.bmp", picture())


def faults(photos="in", archives="out", **options):
    audit = compare_many(photos, archives, jobs=1, **options)
    return {one.source.as_posix(): one.status for one in audit.faults}


@pytest.mark.parametrize(
    "name", ["clip.mov", ".notes", "a.decoded.png", ".private/b.bmp", "@eaDir/deep/b.bmp"]
)
def test_every_file_counts_unless_only_pictures_are_asked_for(name):
    data = put(f"in/{name}", picture(1) if name.endswith((".png", ".bmp")) else b"data")
    mirror()
    assert faults() == {f"in/{name}": "missing"}
    assert "--pictures-only" in command(*COMPARE, code=1).stdout
    assert command(*COMPARE, "--pictures-only").stdout.endswith("1 sound, 1 passed over\n")
    mirror(copy_others=True, skip_existing=True)
    assert command(*COMPARE).stdout.endswith("1 sound, 1 copied\n")
    decode_many("out", "back", format="source", copy_others=True, jobs=1)
    assert Path("back", name).read_bytes() == data
    put(f"out/{name}", data[:-1])
    assert faults() == {f"in/{name}": "changed"}


@posix_only
def test_linked_folders_count_and_loops_end(folder):
    put("elsewhere/b.bmp", picture(1))
    links = {"in/trip": "elsewhere", "elsewhere/back": "in", "in/up": ".", "in/mirror": "out"}
    for link, target in (links | {"in/broken": "nowhere", "in/knot": "in/knot"}).items():
        Path(link).symlink_to(folder / target)
    os.mkfifo("in/pipe")
    mirror()
    assert faults() == {"in/trip/b.bmp": "missing"}
    mirror(copy_others=True, skip_existing=True)
    assert files("out") == ["a.npz", "trip/b.npz"]
    audit = compare_many("in", "out", jobs=1)
    kinds = {"link to an enclosing folder": 2, "broken link": 2, "special file": 1}
    assert (audit.faults, audit.passed_over) == ([], kinds)


@posix_only
def test_a_link_to_the_originals_is_no_copy(folder):
    put("in/twin.mov", put("in/clip.mov", b"video"))
    mirror(copy_others=True)
    for name in "clip.mov", "twin.mov":
        Path("out", name).unlink()
        Path("out", name).symlink_to(folder / "in/clip.mov")
    assert faults() == {"in/clip.mov": "missing", "in/twin.mov": "missing"}


def undecodable(archive):
    """Spoil an archive so that it cannot be decoded, but still passes its checksums."""
    with Path(archive).open("rb") as stream:
        return write_archive(read_archive(stream, None).header, payload=b"\xff" * 9)


@pytest.mark.parametrize("name", ["gone.npz", ".old/gone.npz"])
def test_an_orphan_must_decode(name):
    mirror()
    sound = put(f"out/{name}", encode(picture(1), quality=30))
    assert "its source has gone" in command(*COMPARE).stdout
    for damaged in undecodable(f"out/{name}"), sound[:-40], b"":
        put(f"out/{name}", damaged)
        assert faults() == {f"out/{name}": "damaged"}
    assert bool(faults(pictures_only=True)) == (name == "gone.npz")


def test_an_archive_that_records_no_source_vouches_for_none():
    put("out/a.npz", encode(photo()[::-1], quality=30))
    assert faults() == {"in/a.bmp": "changed"}


def test_a_folder_that_cannot_be_read_is_a_fault(monkeypatch):
    mirror()
    put("in/.locked/b.bmp", picture(1))
    iterdir = Path.iterdir

    def refuse(path):
        if path.name == ".locked":
            raise PermissionError(13, "Permission denied", str(path))
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert faults() == {"in/.locked": "failed"}


@pytest.mark.parametrize("archives", ["in/archives", "."])
def test_one_folder_may_lie_inside_the_other(archives):
    put("in/clip.mov", b"video")
    command("encode", "in", "-o", archives, "--copy-others", "-j1", "-q30")
    before = contents()
    assert command("compare", "in", archives, "-j1").stdout.endswith("1 sound, 1 copied\n")
    assert contents() == before


def test_archives_beside_their_pictures():
    put("in/clip.mov", b"video")
    put("in/.private/b.bmp", picture(1))
    command("encode", "in", "-j1", "-q30")
    assert faults("in", "in") == {"in/.private/b.bmp": "missing"}
    command("encode", "in/.private", "-j1", "-q30")
    assert faults("in", "in") == {}


def test_a_library_that_holds_archives_of_its_own_can_be_mirrored():
    for name in "in/a.npz", "in/a.bmp.npz":
        put(name, encode(picture(1), quality=30))
    assert mirror(copy_others=True).copied == 3
    assert faults() == {}


def test_pictures_only_is_for_folders():
    assert "for folders" in command("compare", "in/a.bmp", "--pictures-only", code=2).stderr
