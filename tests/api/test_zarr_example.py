import re
import subprocess
import sys

from tests.pictures import ROOT


def test_a_cube_on_a_local_dask_cluster(tmp_path):
    command = [sys.executable, ROOT / "examples" / "dask_cube.py", tmp_path / "cube.zarr"]
    ratio, worst = re.findall(r"[\d.]+", subprocess.check_output(command, text=True))
    assert (float(ratio) > 15, worst) == (True, "10")
