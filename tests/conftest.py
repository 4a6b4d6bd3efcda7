import pytest
from click.testing import CliRunner
from hypothesis import settings
from PIL import Image
from threadpoolctl import threadpool_limits

from pcacompress.cli import program
from tests.pictures import photo

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def quick_references():
    """On a busy machine, BLAS's threads make the tests' small SVDs fifty times slower."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds only photo.png."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo()).save("photo.png")
    return tmp_path


@pytest.fixture
def run(folder):
    """Run a command in `folder`, check its exit code, and return what it printed."""

    def run(*args, code=0):
        result = CliRunner().invoke(program, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == code, result.output
        if code == 0:
            assert result.stderr == ""
            return result.stdout
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1
        return result.stderr

    return run
