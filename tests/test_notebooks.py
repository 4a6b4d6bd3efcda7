import nbformat
import pytest
from nbclient import NotebookClient

from tests.pictures import ROOT

# Jupyter's own libraries warn of each other's deprecations, and of their sockets.
pytestmark = pytest.mark.filterwarnings("ignore")

FIGURES = [
    "rate_distortion_plot(sweep_many([pixels], SweepSettings(2)))",
    "sweep_sheet(sweep_ranks(pixels, SweepSettings(2)))",
    "spectrum_plot(singular_spectrum(pixels))",
    "components_sheet(principal_components(pixels, 2))",
    "comparison_sheet(compare_with(pixels, pixels // 2))",
]


@pytest.fixture(autouse=True)
def usual_backend(monkeypatch):
    """A headless machine may name a backend that shows nothing."""
    monkeypatch.delenv("MPLBACKEND", raising=False)


def shown(notebook, folder):
    """Run it in a fresh kernel: for each code cell, the kinds of its rich outputs."""
    NotebookClient(notebook, timeout=300).execute(cwd=folder)
    return [
        [kind for output in cell.outputs for kind in output.get("data", ()) if kind != "text/plain"]
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


def test_the_example_runs_in_any_folder_and_every_cell_shows_something(tmp_path):
    notebook = nbformat.read(ROOT / "examples/from_points_to_photos.ipynb", as_version=4)
    kinds = shown(notebook, tmp_path)
    assert len(kinds) == 10
    assert kinds.pop(6) == ["text/html"]
    assert all(own.count("image/png") == 1 for own in kinds)


def test_figures_show_without_pyplot(tmp_path):
    start = "from pcacompress import *; import numpy; pixels = numpy.tri(20, dtype='uint8') * 200"
    cells = [nbformat.v4.new_code_cell(code) for code in (start, *FIGURES)]
    assert shown(nbformat.v4.new_notebook(cells=cells), tmp_path)[1:] == [["image/png"]] * len(
        FIGURES
    )
