"""Standard streams that are full or closed, and shells that expand nothing."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from pcacompress import encode, encode_file
from pcacompress.cli import params


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "unbuffered"),
    [
        ("ulimit -f 1; {} encode photo.png -k 40 -o - > cut", "1"),
        ("{} info photo.npz > /dev/full", ""),
        ("{} --help > /dev/full", "1"),
        ("{} decode photo.npz -o - >&-", ""),
        ("{} info - <&-", ""),
    ],
)
def test_a_bad_stream_gets_one_line(folder, line, unbuffered):
    encode_file("photo.png")
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    line = line.format(f'"{sys.executable}" -m pcacompress')
    result = subprocess.run(line, shell=True, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert result.stderr.startswith("Error: ")


def test_a_stream_that_takes_a_little_at_a_time_gets_it_all(folder, monkeypatch):
    class Narrow(io.BytesIO):
        def write(self, data):
            return super().write(data[:100])

    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=Narrow(), isatty=bool))
    encode_file("photo.png", "-")
    assert sys.stdout.buffer.getvalue() == encode("photo.png")


def test_wildcards_where_the_shell_leaves_them(run, monkeypatch):
    monkeypatch.setattr(params, "_SHELL_EXPANDS", False)
    Path("[1] ~$HOME").mkdir()
    for name in "a.png", "b.png":
        shutil.copy("photo.png", Path("[1] ~$HOME", name))
    assert "2 written" in run("encode", "[1] ~$HOME/*.png", "-j1")
    assert "2 archives with correct checksums" in run("info", "*/?.npz")
    assert "*.jpg" in run("encode", "*.jpg", code=1)
