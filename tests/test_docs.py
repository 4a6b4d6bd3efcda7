import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcacompress
from pcacompress.cli import program
from tests.pictures import ROOT, SAMPLES


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def run_python_blocks(name):
    blocks, names = (
        re.findall(r"```python\n(.*?)```", page(name), re.DOTALL),
        {"__name__": "__main__"},
    )
    assert blocks
    for block in blocks:
        exec(block, names)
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
    """The files that the examples speak of."""
    Path("photos").mkdir()
    for name in "photo.jpg", "photos/rocket.jpg":
        shutil.copy(SAMPLES / "rocket.jpg", name)


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_examples_run(photos, name):
    assert run_python_blocks(name)["pixels"].shape == (427, 640, 3)


@pytest.mark.parametrize(
    "name", ["README.md", "docs/commands.md", "docs/folders.md", "docs/teaching.md"]
)
def test_the_shell_examples_run(photos, run, name):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page(name), re.DOTALL))
    commands = re.findall(r"^pcacompress (.*)", blocks, re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        assert run(*shlex.split(command, comments=True))


def test_the_teaching_examples_run(photos):
    assert run_python_blocks("docs/teaching.md")["search"].best_score_ > 0.9


def test_every_command_and_option_is_documented():
    text = page("docs/commands.md") + page("docs/folders.md") + page("docs/teaching.md")
    for name, command in program.commands.items():
        assert f"## {name}\n" in text
        options = [flag for param in command.params for flag in param.opts if flag.startswith("-")]
        assert [flag for flag in options if not re.search(f"`{flag}[` ]", text)] == []


def test_every_public_name_is_documented():
    text = page("docs/python.md") + page("docs/teaching.md")
    assert [name for name in pcacompress.__all__ if not re.search(rf"\b{name}\b", text)] == []
