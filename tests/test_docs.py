"""The examples in the manual run, its links work, and it covers every command and name."""

import re
import shlex
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pcacompress
from pcacompress.cli import program
from tests.measurements import cube
from tests.pictures import ROOT, SAMPLES, noise


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def code_blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def run_python_blocks(name):
    """Run a page's Python examples in order, and return the variables that they define."""
    blocks = code_blocks(name, "python")
    assert blocks
    names = {"__name__": "__main__"}
    for block in blocks:
        exec(block, names)
    return names


def run_examples(name, run):
    """Run a page's commands and Python examples in order, and return the variables they define."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page(name), re.DOTALL)
    assert blocks
    names = {"__name__": "__main__"}
    for language, block in blocks:
        if language == "python":
            exec(block, names)
            continue
        for command in re.findall(r"^pcacompress (.*)", block, re.MULTILINE):
            assert run(*shlex.split(command, comments=True))
    return names


@pytest.mark.parametrize("precision", ["quantised", "float32"])
@pytest.mark.parametrize("name", ["rocket.jpg", "camera.png"])
def test_five_lines_of_numpy_rebuild_the_picture(folder, name, precision):
    Path("photo.npz").write_bytes(pcacompress.encode(SAMPLES / name, k=40, precision=precision))
    picture = run_python_blocks("docs/format.md")["picture"]
    difference = np.abs(picture.astype(int) - np.atleast_3d(pcacompress.decode("photo.npz")))
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


@pytest.fixture
def photos(folder):
    """Make the files that the examples use: photo.jpg, the folder photos, and cube.npy."""
    Path("photos").mkdir()
    for name in "photo.jpg", "photos/rocket.jpg":
        shutil.copy(SAMPLES / "rocket.jpg", name)
    np.save("cube.npy", cube(20, (40, 40)))


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_examples_run(photos, run, name):
    assert run_examples(name, run)["pixels"].shape == (427, 640, 3)


@pytest.mark.parametrize("name", ["commands", "folders", "pictures", "metadata", "science"])
def test_the_shell_examples_run(photos, run, name):
    before = set(Path().iterdir())
    run_examples(f"docs/{name}.md", run)
    assert set(Path().iterdir()) > before


@pytest.mark.parametrize(
    ("name", "variable"),
    [("arrays", "mean_spectrum"), ("bounds", "back"), ("zarr", "dataset"), ("row-pca", "mnf")],
)
def test_the_examples_on_arrays_run(photos, run, name, variable):
    assert variable in run_examples(f"docs/{name}.md", run)


def test_the_toy_format_of_the_contributing_page_works(tmp_path):
    """Follow the page's steps in a copy of the package, and change nothing else."""
    row, module = code_blocks("docs/contributing.md", "python")
    package = shutil.copytree(ROOT / "pcacompress", tmp_path / "pcacompress")
    (package / "formats" / "toy.py").write_text(module)
    table = package / "settings" / "formats.py"
    table.write_text(table.read_text().replace(")\nFORMATS = ", f"{row},)\nFORMATS = "))
    data = b"TOY1" + struct.pack("<2H", 30, 40) + noise((30, 40), np.uint16).tobytes() + b"note"
    (tmp_path / "a.toy").write_bytes(data)
    script = (
        "from pcacompress import *; encode_file('a.toy', settings=EncodeSettings(k=30));"
        "decode_file('a.npz'); decode_file('a.npz', 'part.toy', crop=(0, 0, 40, 1))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "a.decoded.toy").read_bytes() == data
    assert (tmp_path / "part.toy").read_bytes()[8:] == data[8:88]


def test_every_link_leads_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {name}#{anchor}")
    assert broken == []


def test_the_teaching_examples_run(photos, run):
    names = run_examples("docs/teaching.md", run)
    assert names["search"].best_score_ > 0.9
    red = pcacompress.decode(pcacompress.encode("photo.jpg", k=40))[:, :, 0]
    assert np.abs(names["red"] - red).mean() < 2


def test_every_command_and_option_is_documented():
    text = "".join(
        page(f"docs/{name}.md")
        for name in ("commands", "folders", "teaching", "row-pca", "viewing")
    )
    for name, command in program.commands.items():
        assert f"## {name}\n" in text
        options = [flag for param in command.params for flag in param.opts if flag.startswith("-")]
        assert [flag for flag in options if not re.search(f"`{flag}[` ]", text)] == []


def test_every_public_name_is_documented():
    text = page("docs/python.md") + page("docs/teaching.md") + page("docs/arrays.md")
    assert [name for name in pcacompress.__all__ if not re.search(rf"\b{name}\b", text)] == []
