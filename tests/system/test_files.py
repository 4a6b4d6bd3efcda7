import errno
import os
import stat
from pathlib import Path

import pytest

from pcacompress import FileError
from pcacompress.system.files import output_path, write_outputs

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), FileError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_on_the_second_file_leaves_everything_as_it_was(
    folder, monkeypatch, failure, raised
):
    Path("old").write_bytes(b"precious")
    before, synced = contents(folder), []

    def fsync(descriptor):
        if synced:
            raise failure
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(raised):
        write_outputs({Path("old"): b"new", Path("other"): b"new"}, "photo.png", force=True)
    assert contents(folder) == before


def test_a_file_that_appears_during_the_work_is_kept(folder, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: Path("out").write_bytes(b"theirs"))
    with pytest.raises(FileError, match="already exists"):
        write_outputs({Path("out"): b"ours"}, "photo.png", force=False)
    assert Path("out").read_bytes() == b"theirs"


@posix_only
def test_permissions_are_those_of_any_new_file(folder):
    write_outputs({Path("out"): b""}, "photo.png", force=False)
    assert stat.S_IMODE(Path("out").stat().st_mode) == stat.S_IMODE(
        Path("photo.png").stat().st_mode
    )


@posix_only
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_safe_under_any_name(folder, link):
    link("photo.png", "alias")
    before = contents(folder)
    with pytest.raises(FileError, match="is the input"):
        write_outputs({Path("alias"): b"new"}, "photo.png", force=True)
    assert contents(folder) == before


@posix_only
def test_force_never_replaces_a_special_file(folder):
    os.mkfifo("pipe")
    with pytest.raises(FileError, match="not a regular file"):
        write_outputs({Path("pipe"): b"new"}, "photo.png", force=True)
    assert Path("pipe").is_fifo()


@posix_only
def test_a_full_disk_gives_one_line_and_leaves_no_file(folder):
    import resource

    before, limits = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(FileError, match="cannot write out"):
            write_outputs({Path("out"): bytes(100)}, "photo.png", force=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == before


def test_vet_sees_only_files_that_would_lose_bytes(folder):
    old = {"same": b"abc", "cut": b"ab", "longer": b"abcd", "other": b"abd"}
    for name, data in old.items():
        Path(name).write_bytes(data)
    seen = []
    write_outputs({Path(name): b"abc" for name in [*old, "new"]}, "", True, vet=seen.append)
    assert seen == [Path("longer"), Path("other")]


def test_output_names(folder):
    assert output_path("a/b.c.jpg", None, ".npz") == Path("a/b.c.npz")
    assert output_path("a/b.jpg", folder, ".npz") == folder / "b.npz"
    assert output_path("a/b.jpg", "new/", ".npz") == Path("new/b.npz")
    assert output_path("a/b.jpg", "exact", ".npz") == Path("exact")


def test_a_function_writes_the_file_and_sizes_come_back(folder, capsysbinary):
    def write(stream):
        stream.write(b"?bcd")
        stream.seek(0)
        stream.write(b"a")

    outputs = {Path("out"): write, Path("-"): write, Path("plain"): b"xy"}
    sizes = write_outputs(outputs, "photo.png", force=False)
    assert sizes == {Path("out"): 4, Path("-"): 4, Path("plain"): 2}
    assert Path("out").read_bytes() == capsysbinary.readouterr().out == b"abcd"


@pytest.mark.parametrize("failing", ["other", "-"])
def test_a_function_that_fails_leaves_no_file(folder, failing):
    before = contents(folder)
    with pytest.raises(ZeroDivisionError):
        write_outputs({Path("out"): b"x", Path(failing): lambda _: 1 / 0}, "photo.png", force=False)
    assert contents(folder) == before
