"""How a mirror's files are named, copied and updated, and what happens when a worker dies."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from pcacompress import (
    FileError,
    OptionError,
    archive_info,
    decode_file,
    decode_many,
    encode,
    encode_file,
    encode_many,
)
from pcacompress.batch.workers import on_processes
from pcacompress.errors import StaleOutputError
from tests.batch.test_batch import files
from tests.pictures import noise, photo, saved


@pytest.fixture
def album(folder):
    Path("in").mkdir()
    Path("in/a.JPG").write_bytes(saved(photo(), "JPEG", quality=95))


def again(**options):
    return encode_many("in", "out", skip_existing=True, jobs=1, **options)


def test_namesakes_get_their_own_archives_and_keep_them(album):
    again()
    shutil.copy("photo.png", "in/a.png")
    shutil.copy("photo.png", "in/b.png")
    shutil.copy("in/a.JPG", "in/b.JPG")
    shutil.copy("photo.png", "in/b.png.bmp")
    assert again().written == 4
    names = ["a.npz", "a.png.npz", "b.JPG.npz", "b.png.bmp.npz", "b.png.npz"]
    assert files("out") == names
    Path("in/a.JPG").write_bytes(saved(photo(), "JPEG", quality=90))
    names.insert(0, "a.kept-1.npz")
    assert (again(force=True).written, files("out")) == (1, names)
    Path("in/a.JPG").unlink()
    assert (again(force=True).skipped, files("out")) == (4, names)
    decode_many("out", "back", format="source", jobs=1)
    assert files("back") == ["a.jpg", "a.kept-1.jpg", "a.png", "b.JPG", "b.png", "b.png.bmp.png"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-30], "cut short"),
        (lambda data: data[:200] + b"??" + data[202:], "checksum"),
        (lambda data: encode("photo.png"), "another file"),
    ],
)
def test_a_wrong_archive_fails_its_file_until_forced(album, spoil, cause):
    again()
    good = Path("out/a.npz").read_bytes()
    Path("out/a.npz").write_bytes(spoil(good))
    (failure,) = again().failures
    assert cause in failure.reason and "--force" in failure.reason
    assert Path("out/a.npz").read_bytes() == spoil(good)
    assert (again(force=True).written, Path("out/a.npz").read_bytes()) == (1, good)


def test_a_new_date_alone_is_no_change(album):
    again()
    os.utime("in/a.JPG", (2e9, 2e9))
    assert again().skipped == 1


def test_an_archive_that_records_no_source_is_never_up_to_date(album):
    Path("out").mkdir()
    Path("out/a.npz").write_bytes(encode(photo()))
    assert "does not record" in again().failures[0].reason
    assert (again(force=True).written, files("out")) == (1, ["a.kept-1.npz", "a.npz"])


def test_the_record_holds_no_name(album):
    assert encode("in/a.JPG") == encode(Path("in/a.JPG").read_bytes())
    assert archive_info(encode("in/a.JPG")).source_format == "JPEG"


def test_an_old_archive_never_stays_behind_unmentioned(album):
    again()
    Image.new("L", (4, 4)).save("in/a.JPG", "PNG")
    with pytest.raises(StaleOutputError, match="the old"):
        encode_file("in/a.JPG", "out", force=True, skip_if_larger=True)
    assert files("out") == ["a.npz"]
    assert again(force=True, copy_others=True).copied == 1
    assert files("out") == ["a.JPG", "a.kept-1.npz"]


def test_a_mirror_inside_the_library_is_no_part_of_it(album):
    Path("in/notes.txt").write_text("notes")
    Path("in/bad.png").write_text("no picture")
    for _ in range(2):
        encode_many("in", "in/out", skip_existing=True, copy_others=True, jobs=1)
    assert files("in/out") == ["a.npz", "bad.png", "notes.txt"]
    with pytest.raises(OptionError, match="another folder"):
        encode_many("in", "in", copy_others=True)


def test_the_source_format_spares_the_original_and_falls_back(folder):
    original = Path("photo.png").read_bytes()
    Path("photo.npz").write_bytes(encode(original, quality=50))
    with pytest.raises(FileError, match="is the original"):
        decode_file("photo.npz", format="source", force=True)
    assert Path("photo.png").read_bytes() == original
    Path("array.npz").write_bytes(encode(noise((4, 4), "f4")))
    assert decode_file("array.npz", format="source").output == Path("array.tif")


def test_a_copy_never_replaces_a_decoded_picture(album):
    again()
    Path("out/a.jpg").write_bytes(b"another")
    totals = decode_many("out", "back", format="source", copy_others=True, force=True, jobs=1)
    assert (totals.written, "would both become" in totals.failures[0].reason) == (1, True)


def test_a_worker_that_dies_costs_only_its_own_item():
    lines = ["1", "__import__('os')._exit(9)", "3", "__import__('os')._exit(9)", "5", "6"]
    results = on_processes(eval, lines, 2, lambda item, error: -("died" in str(error)))
    assert sorted(results) == [-1, -1, 1, 3, 5, 6]


def test_a_job_that_an_executor_runs_twice_is_no_failure(album):
    class Cluster(ThreadPoolExecutor):
        def submit(self, function, job):
            time.sleep(0.02)  # the clock of a disk lags by a tick
            function(job)
            return super().submit(function, job)

    with Cluster(1) as cluster:
        assert encode_many("in", "out", executor=cluster).skipped == 1
        assert "already exists" in encode_many("in", "out", executor=cluster).failures[0].reason


def test_a_job_that_an_executor_gives_up_fails_alone(album):
    class Cluster(ThreadPoolExecutor):
        def submit(self, function, job):
            return super().submit(*([divmod, 1, 0] if "JPG" in job.source else [function, job]))

    shutil.copy("photo.png", "in/b.png")
    with Cluster(1) as cluster:
        totals = encode_many("in", "out", executor=cluster)
    assert (totals.written, [one.source.name for one in totals.failures]) == (1, ["a.JPG"])
