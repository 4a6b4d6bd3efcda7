"""Each public function explains its parameters, and has an example that runs."""

import doctest
import inspect
import shutil
from pathlib import Path

import pytest
from PIL import Image

import pcacompress
from tests.pictures import SAMPLES

FUNCTIONS = [name for name in dir(pcacompress) if inspect.isfunction(getattr(pcacompress, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_is_explained(name):
    function = getattr(pcacompress, name)
    parameters = inspect.signature(function).parameters
    assert [one for one in parameters if f" {one}: " not in function.__doc__] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs(folder, name):
    shutil.copy(SAMPLES / "rocket.jpg", "photo.jpg")
    with Image.open("photo.jpg") as photo:
        photo.reduce(4).save("small.png")
    Path("photos").mkdir()
    shutil.copy("small.png", "photos")
    text = getattr(pcacompress, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert (failed, attempted > 1) == (0, True)
