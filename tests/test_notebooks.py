import nbformat
import pytest
from nbclient import NotebookClient

from tests.pictures import ROOT

# Jupyter's own libraries warn of each other's deprecations, and of their sockets.
pytestmark = pytest.mark.filterwarnings("ignore")

FIGURES = [
    "sweep_sheet(sweep_ranks(pixels, SweepSettings(2)))",
    "spectrum_plot(singular_spectrum(pixels))",
    "components_sheet(principal_components(pixels, 2))",
    "comparison_sheet(compare_with(pixels, pixels // 2))",
]


@pytest.fixture(autouse=True)
def usual_backend(monkeypatch):
    """A headless machine may name a backend that shows nothing."""
    monkeypatch.delenv("MPLBACKEND", raising=False)


def shown(notebook):
    """Run it in a fresh kernel: for each code cell, the kinds of its rich outputs."""
    NotebookClient(notebook, timeout=300).execute(cwd=ROOT / "examples")
    return [
        [kind for output in cell.outputs for kind in output.get("data", ()) if kind != "text/plain"]
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


def test_the_example_runs_and_every_cell_shows_something():
    kinds = shown(nbformat.read(ROOT / "examples/from_points_to_photos.ipynb", as_version=4))
    assert len(kinds) == 8
    assert kinds.pop(6) == ["text/html"]
    assert all(own.count("image/png") == 1 for own in kinds)


def test_figures_show_without_pyplot():
    start = "from pcacompress import *; import numpy; pixels = numpy.tri(20, dtype='uint8') * 200"
    cells = [nbformat.v4.new_code_cell(code) for code in (start, *FIGURES)]
    assert shown(nbformat.v4.new_notebook(cells=cells))[1:] == [["image/png"]] * len(FIGURES)
