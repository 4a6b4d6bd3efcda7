"""A killed run's temporary files are removed, but not those of a run that is still going."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pcacompress import compare_many, decode_many, encode_file
from pcacompress.system.drafts import new_draft, remove_abandoned_drafts
from tests.batch.test_batch import files
from tests.batch.test_no_loss import mirror, picture, put

LEFTOVER = ".pcacompress-0123456789ab.tmp"
SLOW_WRITER = """
from pathlib import Path
from pcacompress.system.files import write_outputs

def write(stream):
    stream.write(b"whole")
    print(flush=True)
    input()

write_outputs({Path("out/slow"): write}, "photo.png", force=False)
"""


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_run_cleans_up_only_after_the_dead(folder, is_killed):
    put("in/a.bmp", picture())
    mirror()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLOW_WRITER], **pipes) as writer:
        writer.stdout.readline()
        if is_killed:
            writer.kill()
            writer.wait()
        assert len(files("out")) == 2
        assert mirror(skip_existing=True).skipped == 1
        writer.communicate(None if is_killed else b"\n")
    assert files("out") == (["a.npz"] if is_killed else ["a.npz", "slow"])


def test_a_leftover_is_no_part_of_a_library(folder):
    put("in/a.bmp", picture())
    put(f"in/{LEFTOVER}", picture(1))
    put("in/.pcacompress-notes.tmp", b"mine")
    mirror(copy_others=True)
    assert files("out") == [".pcacompress-notes.tmp", "a.npz"]
    assert not compare_many("in", "out", jobs=1).faults
    put(f"out/{LEFTOVER}", b"half")
    decode_many("out", jobs=1)
    assert files("out") == [".pcacompress-notes.tmp", "a.decoded.png", "a.npz"]


def test_a_single_file_cleans_its_folder_too(folder):
    put(LEFTOVER, b"half")
    encode_file("photo.png")
    assert files(".") == ["photo.npz", "photo.png"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX locks")
def test_a_draft_that_is_cleaned_up_before_it_is_locked_is_made_again(folder, monkeypatch):
    import fcntl

    def clean_first(stream, operation):
        monkeypatch.setattr(fcntl, "flock", flock)
        remove_abandoned_drafts(folder)
        assert not Path(stream.name).exists()
        flock(stream, operation)

    flock = fcntl.flock
    monkeypatch.setattr(fcntl, "flock", clean_first)
    with new_draft(folder, 0o600) as draft:
        remove_abandoned_drafts(folder)
        assert Path(draft.name).exists()
