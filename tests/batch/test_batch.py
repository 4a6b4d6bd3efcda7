import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import EncodeSettings, FileError, decode, decode_many, encode, encode_many, psnr
from pcacompress.batch.workers import as_finished
from pcacompress.cli import program
from tests.pictures import SAMPLES, assert_same, photo, saved


@pytest.fixture
def tree(folder):
    """Three pictures, one bad one, and five files to pass over."""
    Path("in/deep/er").mkdir(parents=True)
    for name in "a.png", "deep/a.png", "deep/er/no suffix", "a.decoded.png", "a.sweep.png":
        shutil.copy("photo.png", f"in/{name}")
    Path("in/a.NEF").write_bytes(saved(photo(), "TIFF"))
    for name in "bad.jpg", "notes.txt", "._a.png":
        Path("in", name).write_text("no picture")


def files(top):
    return sorted(
        path.relative_to(top).as_posix() for path in Path(top).rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_tree_is_mirrored_and_a_bad_file_stops_nothing(tree, jobs):
    totals = encode_many("in", "out", jobs=jobs)
    assert files("out") == ["a.npz", "deep/a.npz", "deep/er/no suffix.npz"]
    assert Path("out/deep/a.npz").read_bytes() == encode("photo.png")
    assert (totals.written, totals.skipped, totals.passed_over) == (3, 0, 5)
    assert totals.size == 3 * len(encode("photo.png"))
    assert totals.source_size == 3 * Path("photo.png").stat().st_size
    assert [failure.source for failure in totals.failures] == [Path("in/bad.jpg")]
    assert multiprocessing.active_children() == []


def test_decoding_takes_only_archives(tree):
    encode_many("in", jobs=1)
    np.savez("in/foreign.npz", numbers=[1])
    Path("in/cut.npz").write_bytes(encode(photo())[:20])
    totals = decode_many("in", "back", format="BMP", jobs=1)
    assert files("back") == [f"{name}.decoded.bmp" for name in ("a", "deep/a", "deep/er/no suffix")]
    assert [failure.source.name for failure in totals.failures] == ["cut.npz"]
    with Image.open("back/a.decoded.bmp") as image:
        assert_same(np.asarray(image), decode("in/a.npz"))


def test_a_folder_is_decoded_with_the_options_of_one_file(run):
    run("encode", "photo.png", "-q50")
    options = "--format=jpg", "--quality=20", "--max-side=16", "--crop=8,8,40,32"
    run("decode", "photo.npz", "-o", "one.jpg", *options)
    run("decode", ".", "-j1", *options)
    assert Path("photo.decoded.jpg").read_bytes() == Path("one.jpg").read_bytes()


def test_several_folders_keep_their_names_and_a_file_counts_once(tree):
    assert encode_many(["in/deep", "photo.png", "./photo.png"], "out", jobs=1).written == 3
    assert files("out") == ["deep/a.npz", "deep/er/no suffix.npz", "photo.npz"]


def test_two_files_of_one_name_are_caught_before_any_work(tree):
    with pytest.raises(FileError, match=r"a\.png and .*a\.png would both become"):
        encode_many(["in/a.png", "in/deep/a.png"], "out", force=True)
    assert not Path("out").exists()


def test_force_spares_every_input(folder):
    Path("other.npz").write_bytes(encode(photo()))
    Path("other.decoded.png").write_bytes(b"precious")
    with pytest.raises(FileError, match="is an input"):
        decode_many(["other.npz", "other.decoded.png"], force=True)
    assert Path("other.decoded.png").read_bytes() == b"precious"


def test_existing_outputs_fail_are_skipped_or_are_forced(tree):
    Path("in/a.npz").write_bytes(b"precious")
    assert len(encode_many("in", jobs=1).failures) == 2
    Path("in/deep/a.npz").unlink()
    totals = encode_many("in", skip_existing=True, jobs=1)
    assert (totals.written, totals.skipped, Path("in/a.npz").read_bytes()) == (1, 1, b"precious")
    assert encode_many("in", force=True, jobs=1).written == 3


def test_skip_if_larger(run):
    Image.new("L", (4, 4)).save("tiny.png")
    assert "not written" in run("encode", "tiny.png", "--skip-if-larger")
    assert "1 skipped" in run("encode", ".", "--skip-if-larger", "--jobs", 1)
    assert files(".") == ["photo.npz", "photo.png", "tiny.png"]


def test_any_executor(tree):
    seen, steps = [], []
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool, "each": seen.append, "progress": lambda *s: steps.append(s)}
        encode_many("in", "out", EncodeSettings(k=3), **options)
    assert sorted(outcome.status for outcome in seen) == ["failed", *["written"] * 3]
    assert steps == [(done, 4) for done in range(5)]
    assert Path("out/a.npz").read_bytes() == encode("photo.png", k=3)


def test_only_a_few_jobs_are_queued_at_a_time():
    items = iter(range(1000))
    with ThreadPoolExecutor(1) as pool:
        next(as_finished(pool, abs, items, most=4, lost=max))
    assert next(items) == 4


def test_the_command_prints_errors_totals_and_json(tree):
    result = CliRunner().invoke(program, ["encode", "in", "-j", "1"])
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert "bad.jpg: not a picture" in result.stderr
    kinds, totals = result.stdout.splitlines()
    assert (
        kinds
        == "passed over: hidden file (1), .nef (1), .decoded.png (1), .sweep.png (1), .txt (1)"
    )
    assert totals.startswith("3 written (")
    assert result.stdout.endswith(", 1 failed, 5 passed over\n")
    Path("in/a.npz").unlink()
    result = CliRunner().invoke(program, ["encode", "in", "-j", "1", "--json", "--skip-existing"])
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [record["status"] for record in records] == ["written", "failed", "skipped", "skipped"]
    assert records[0]["bytes"] == Path("in/a.npz").stat().st_size
    assert records[0]["psnr"] == pytest.approx(psnr(photo(), decode("in/a.npz")))


def test_pipes(folder):
    def pipe(data, *arguments):
        result = CliRunner().invoke(program, arguments, input=data)
        assert result.exit_code == 0
        return result.stdout_bytes

    data = Path("photo.png").read_bytes()
    archive = pipe(data, "encode", "-", "--max-size", "20%")
    assert archive == encode(data, max_size="20%")
    assert pipe(None, "encode", "photo.png", "-o", "-", "--json") == encode(data)
    assert pipe(archive, "decode", "-", "--format", "ppm").endswith(decode(archive).tobytes())
    assert json.loads(pipe(archive, "info", "-", "--json"))["bytes"] == len(archive)
    assert pipe(data, "spectrum", "-").startswith(b"\x89PNG")
    assert files(".") == ["photo.png"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_stopping_leaves_no_partial_file_or_worker_and_it_resumes(folder, stop):
    Path("in").mkdir()
    for number in range(30):
        shutil.copy(SAMPLES / "rocket.jpg", f"in/{number}.jpg")
    command = [sys.executable, "-m", "pcacompress", "encode", "in", "-o", "out", "-k5", "-j2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--json"], start_new_session=True, **pipes) as process:
        process.stdout.readline()
        if stop == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        # The workers share these pipes, which therefore close only when every worker has exited.
        _, errors = process.communicate(timeout=60)
    if stop == "ctrl-c":
        assert process.returncode == 130
        assert (
            errors == "Error: interrupted; to resume, run the same command with --skip-existing\n"
        )
    done = files("out")
    assert 0 < len(done) < 30
    assert all(name.endswith(".npz") and decode(f"out/{name}").size for name in done)
    totals = encode_many("in", "out", EncodeSettings(k=5), skip_existing=True, jobs=1)
    assert (totals.skipped, totals.written) == (len(done), 30 - len(done))


def test_the_summary_counts_each_kind_of_metadata_that_was_left_out(run):
    Path("tagged").mkdir()
    for name, tags in ("a", {}), ("b", {Base.MakerNote: b"private"}):
        exif = Image.Exif()
        exif[IFD.Exif] = {Base.BodySerialNumber: "1234", **tags}
        Image.fromarray(photo()).save(f"tagged/{name}.jpg", exif=exif)
    lines = run("encode", "tagged", "-k", 2, "-j", 1).splitlines()
    (note,) = [line for line in lines if "serial" in line]
    assert " in 2 files, " in note
    assert "maker notes in 1 file" in note
