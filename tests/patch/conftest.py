import pytest

from pcacompress.patch.encoder import flat_colours


@pytest.fixture
def no_palette_layer(monkeypatch):
    """Screen content goes to the patches alone."""
    monkeypatch.setattr(flat_colours, "index_map", lambda _: None)
