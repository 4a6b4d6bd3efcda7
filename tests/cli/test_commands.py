import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcacompress
from pcacompress import decode, psnr
from pcacompress.cli import program
from tests.pictures import assert_same, noise, photo, saved


def names():
    return sorted(path.name for path in Path().iterdir())


def test_the_three_commands_and_their_default_names(run):
    summary = run("encode", "photo.png", "-k", 8)
    run("decode", "photo.npz")
    run("sweep", "photo.png", "--grid", "2x2")
    assert names() == ["photo.decoded.png", "photo.npz", "photo.png", "photo.sweep.png"]
    with Image.open("photo.decoded.png") as image:
        assert_same(np.asarray(image), decode("photo.npz"))
    assert f"{Path('photo.npz').stat().st_size:,} bytes" in summary
    assert f"{psnr(photo(), decode('photo.npz')):.2f} dB" in summary
    assert "note" not in summary


def test_json_holds_real_figures(run):
    record = json.loads(run("encode", "photo.png", "--variance", "90%", "--json"))
    size = Path("photo.npz").stat().st_size
    assert record["bytes"] == size
    assert record["ratio_to_source"] == size / Path("photo.png").stat().st_size
    assert record["ratio_to_raw"] == size / photo().size
    assert record["bits_per_pixel"] == 8 * size / (48 * 64)
    assert record["psnr"] == pytest.approx(psnr(photo(), decode("photo.npz")))
    assert 0.9 <= record["variance_kept"] < 0.95
    assert json.loads(run("decode", "photo.npz", "--json"))["k"] == record["k"]


def test_a_k_above_the_rank_and_a_larger_archive_are_said_plainly(run):
    summary = run("encode", "photo.png", "-k", 500)
    for words in "lowered from 500 to 48", "larger than the source", "PSNR     infinite":
        assert words in summary
    assert json.loads(run("encode", "photo.png", "-k", 500, "-f", "--json"))["psnr"] is None
    assert "lowered from 99 to 48" in run("decode", "photo.npz", "-k", 99)


def test_options_reach_the_library(run):
    options = ["--solver", "SVD", "--no-center", "--precision", "float32", "--quiet"]
    assert run("encode", "photo.png", "-k", 9, *options) == ""
    expected = pcacompress.encode("photo.png", 9, solver="svd", center=False, precision="float32")
    assert Path("photo.npz").read_bytes() == expected
    run("decode", "photo.npz", "-k", 2, "-o", "rough.bmp")
    with Image.open("rough.bmp", formats=["BMP"]) as image:
        assert_same(np.asarray(image), decode(expected, k=2))


def test_deep_data_states_its_peak_and_comes_back_as_tiff(run):
    pixels = photo()[..., 0].astype(np.int16) - 200
    tifffile.imwrite("deep.tif", pixels)
    summary = run("encode", "deep.tif", "-k", 5)
    run("decode", "deep.npz")
    decoded = tifffile.imread("deep.decoded.tif")
    assert decoded.dtype == np.int16
    low, high = np.percentile(pixels, [1, 99], method="nearest")
    assert f"peak {high - low}, largest error {np.abs(decoded - pixels).max()}" in summary
    assert "decode to .tif" in run("decode", "deep.npz", "-o", "deep.png", code=1)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (["encode", "photo.png", "-k", 2], "photo.npz"),
        (["decode", "a.npz"], "a.decoded.png"),
        (["sweep", "photo.png", "--grid", "1x1"], "photo.sweep.png"),
        (["sweep", "photo.png", "--grid", "1x1", "--csv"], "photo.sweep.csv"),
        (["spectrum", "photo.png"], "photo.spectrum.png"),
        (["compare", "photo.png"], "photo.compare.png"),
    ],
)
def test_only_force_overwrites_and_never_the_input(run, command, output):
    run("encode", "photo.png", "-k", 2, "-o", "a.npz")
    Path(output).write_bytes(b"precious")
    source = Path(command[1]).read_bytes()
    assert "--force" in run(*command, code=1)
    assert "is the input" in run(*command, "-f", "-o", f"./{command[1]}", code=1)
    assert (Path(output).read_bytes(), Path(command[1]).read_bytes()) == (b"precious", source)
    run(*command, "--force")
    assert Path(output).read_bytes() != b"precious"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("encode missing.png -k 1", 1, "cannot read missing.png"),
        ("encode text.jpg -k 1", 1, "text.jpg: not a picture"),
        ("encode cut.jpg -k 1", 1, "cut.jpg: this JPEG file is cut short"),
        ("encode photo.png -k 1 --max-pixels 1k", 1, "photo.png: 64x48"),
        ("encode photo.png -k 1 -o nowhere/a.npz", 1, "nowhere does not exist"),
        ("encode photo.png -k 1 --frame 1", 1, "no frame 1"),
        ("decode photo.png", 1, "did you mean `encode`"),
        ("encode photo.png -k 0", 2, "-k"),
        ("encode photo.png -k 1 -o other.jpg", 2, "use .npz"),
        ("encode photo.png -k 2 --variance 0.5", 2, "not both"),
        ("encode photo.png --variance 95", 2, "write 95%"),
        ("encode photo.png -q 50 -k 2", 2, "not both"),
        ("encode photo.png -q 50 --method rows", 2, "patch method"),
        ("encode photo.png -k 2 --method patch", 2, "row PCA"),
        ("encode photo.png -q 101", 2, "1 to 100"),
        ("encode photo.png -q high", 2, "--quality"),
        ("encode photo.png --max-size big", 2, "200kB"),
        ("encode photo.png --max-size 100", 1, "photo.png: it does not fit in 100 bytes"),
        ("encode photo.png - -o out", 2, "one file"),
        ("encode . --copy-others", 2, "name one with -o"),
        ("encode . -o text.jpg", 1, "need a folder"),
        ("decode . --format doc", 2, "png"),
        ("info photo.png", 1, "did you mean `encode`"),
        ("spectrum text.jpg", 1, "text.jpg: not a picture"),
        ("compare cut.jpg", 1, "cut.jpg: this JPEG"),
        ("compare photo.png text.jpg", 1, "text.jpg: not a picture"),
        ("compare photo.png photo.png --max-size 1k", 2, "own size"),
        ("sweep photo.png --method patch --max-k 5", 2, "max-k belongs to row PCA"),
        ("encode", 2, "IMAGE"),
        ("encdoe photo.png", 2, "No such command"),
        ("sweep photo.png --grid 5", 2, "5x6"),
        ("sweep photo.png --grid 99x99", 2, "at most"),
        ("sweep photo.png -o sheet.doc", 2, ".svg"),
        ("sweep photo.png -o both.png --csv both.png", 1, "two different outputs"),
    ],
)
def test_failures_are_one_line_and_write_nothing(run, arguments, code, words):
    Path("text.jpg").write_text("not a picture")
    Path("cut.jpg").write_bytes(saved(noise((64, 64)), "JPEG")[:1000])
    before = names()
    assert words in run(*arguments.split(), code=code)
    assert names() == before


@pytest.mark.parametrize("stem", ["my photo", "写真", "price_$5_to_$6", "-dash", "--force", "-k"])
def test_awkward_names_work_in_every_command(run, stem):
    Path("photo.png").rename(f"{stem}.png")
    assert stem in run("encode", f"{stem}.png", "-k", 2)
    run("decode", f"{stem}.npz")
    run("sweep", "--grid", "1x1", f"{stem}.png")
    run("info", f"{stem}.npz")
    run("spectrum", f"{stem}.png")
    run("compare", f"{stem}.png", f"{stem}.npz", "--crop")
    ends = ".compare.png", ".decoded.png", ".npz", ".png", ".spectrum.png", ".sweep.png"
    assert names() == [stem + end for end in ends]


def test_a_name_cannot_act_on_the_terminal(run):
    assert r"\x1b]0;title\x07\n.png" in run("encode", "\x1b]0;title\a\n.png", "-k", 1, code=1)


def test_sweep_writes_its_numbers(run):
    options = ["--grid", "1×3", "--max-k", 9, "--linear", "--csv", "n.csv", "-o", "s.svg", "--json"]
    points = json.loads(run("sweep", "photo.png", *options))["points"]
    rows = list(csv.DictReader(Path("n.csv").read_text().splitlines()))
    assert [row["k"] for row in rows] == ["1", "5", "9"]
    assert rows == [{key: str(value) for key, value in point.items()} for point in points]
    assert b"<svg" in Path("s.svg").read_bytes()


@pytest.mark.parametrize(
    "option", ["--crop", "--crop 5,5", "--crop 9x9+1+1", "--csv", "--csv a.csv"]
)
def test_an_optional_value_does_not_swallow_the_picture(run, option):
    assert "photo.sweep.png" in run("sweep", "--grid", "1x1", *option.split(), "photo.png")


def test_ctrl_c_leaves_nothing(run, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert "interrupted" in run("encode", "photo.png", "-k", 2, code=130)
    assert names() == ["photo.png"]


@pytest.mark.parametrize("arguments", ["--help", *(f"{name} -h" for name in program.commands)])
def test_help_has_examples_and_does_not_load_numpy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pcacompress", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in result.stdout
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_version(run):
    assert run("--version") == f"pcacompress {pcacompress.__version__}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "compare photo.png --csv photo.npz",
        "compare photo.png --csv photo.decoded.png",
        "components -o old.png --csv photo.png photo.decoded.png",
    ],
)
def test_a_bare_csv_never_overwrites_the_input_after_it(run, arguments):
    run("encode", "photo.png", "-k", 2)
    run("decode", "photo.npz")
    Path("old.png").write_bytes(b"the figure of an earlier run")
    inputs = {path: path.read_bytes() for path in Path().glob("photo.*")}
    run(*arguments.split(), "--force")
    assert {path: path.read_bytes() for path in inputs} == inputs
    assert len(list(Path().glob("*.csv"))) == 1


def test_a_table_under_another_suffix_can_be_written_again(run):
    Path("numbers.txt").write_text("k,share\n")
    run("components", "photo.png", "--csv", "numbers.txt", "--force")
    assert Path("numbers.txt").read_text().startswith("k,share,variance_kept\n1,")


def test_a_name_cannot_act_as_a_formula_in_a_spreadsheet(run):
    Path("photo.png").rename("=1+1.png")
    run("sweep", ".", "-k", 2, "--csv", "numbers.csv")
    (row,) = csv.DictReader(Path("numbers.csv").read_text().splitlines())
    assert row["file"] == "./=1+1.png"
