"""What compiling must not change: the bits, the bounds of arrays, and who pays for it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pcacompress import encode
from tests.archive.test_damage import MUTANTS
from tests.bounded.test_frozen import FROZEN
from tests.measurements import cube
from tests.pictures import photo

ROOT = Path(__file__).parents[2]


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-W", "error", *map(str, arguments)],
        env=os.environ | environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What it printed, on both streams."""
    printed, complaints = process.communicate()
    assert process.returncode == 0, complaints
    return printed + complaints


ALL_FROZEN = """
import numba
from tests.bounded import test_frozen
assert numba.config.CPU_NAME == "generic"
for case in test_frozen.DECODED:
    test_frozen.test_it_decodes_as_it_did(case)
"""


def test_a_generic_processor_decodes_the_same_bits():
    finish(start("-c", ALL_FROZEN, NUMBA_CPU_NAME="generic"))


def test_damage_never_takes_a_loop_out_of_its_arrays():
    printed = finish(start("-m", "tests.bounded.mutants", MUTANTS // 40, NUMBA_BOUNDSCHECK="1"))
    refused, resolved = map(int, printed.split())
    assert 0.8 * resolved < refused < resolved


WITHOUT_NUMBA = """
import sys
import numpy as np
import pcacompress
for path in sys.argv[2:]:
    assert pcacompress.archive_info(path).details["codec"]
picture = np.load(sys.argv[1])
for array, options in (picture, {"k": 3}), (picture, {"quality": 60}):
    pcacompress.decode(pcacompress.encode(array, **options))
assert "numba" not in sys.modules
"""


def test_info_photos_and_a_rank_never_import_numba(tmp_path):
    np.save(tmp_path / "photo.npy", photo(24, 32))
    (tmp_path / "cube.npz").write_bytes(encode(cube(70, (21, 33)), max_error=20))
    archives = tmp_path / "cube.npz", FROZEN / "frame.npz"
    finish(start("-c", WITHOUT_NUMBA, tmp_path / "photo.npy", *archives))


ONE_LOOP = """
import sys
import numpy as np
sys.stderr.isatty = lambda: sys.argv[1] == "terminal"
from pcacompress.bounded.encoder.tables import rank
table, indices = rank(np.array([-3, 100, -3, 7], sys.argv[2]))
assert table.tolist() == [-3, 7, 100] and indices.tolist() == [0, 2, 0, 1]
"""


def test_compiling_is_announced_on_a_terminal_and_happens_once(tmp_path):
    def run(where, dtype):
        return finish(start("-c", ONE_LOOP, where, dtype, NUMBA_CACHE_DIR=str(tmp_path)))

    assert "Compiling" in run("terminal", "i2")
    assert not run("terminal", "i2")
    assert not run("file", "i4")
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-99] + bytes(99))
    assert "Compiling" in run("terminal", "i2")


def test_processes_can_fill_the_cache_at_the_same_time(tmp_path):
    for turn in range(2):
        dtypes = "i1", "i2", "i2"
        running = [
            start("-c", ONE_LOOP, "terminal", d, NUMBA_CACHE_DIR=str(tmp_path)) for d in dtypes
        ]
        assert bool("".join(map(finish, running))) == (turn == 0)


READ_ONLY = """
import os, tempfile
honest = tempfile.TemporaryFile
def refusing(dir):
    if not dir.startswith(os.environ["WRITABLE"]):
        raise PermissionError(dir)
    return honest(dir=dir)
tempfile.TemporaryFile = refusing  # by which Numba tries a folder; permissions do not bind root
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only there")
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_uses_the_users_cache_or_none(tmp_path, has_home):
    writable = str(tmp_path if has_home else tmp_path / "nowhere")
    environment = {"WRITABLE": writable, "XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    printed = finish(start("-c", READ_ONLY + ONE_LOOP, "terminal", "i2", **environment))
    assert len(list(tmp_path.rglob("*.nbc"))) == has_home
    assert ("NUMBA_CACHE_DIR" in printed) != has_home
