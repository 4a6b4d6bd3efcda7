import io
import sys

import pytest

from pcacompress.cli import params
from pcacompress.cli.console import progress_bar
from pcacompress.system.text import printable, size_text


@pytest.mark.parametrize(
    ("parse", "texts", "value"),
    [
        (params.grid, ["5x6", "5X6", "5×6", " 5 x 6", "5*6", "\uff15\uff58\uff16"], (5, 6)),
        (params.share, ["0.95", ".95", "0,95", "95%", "95 %", "95.0\uff05"], 0.95),
        (params.share, ["1", "100%"], 1),
        (params.pixel_count, ["500000000", "500,000,000", "5e8", "500M", "500 MP", "0.5G"], 5e8),
        (params.crop, ["1,2,30,40", "1, 2, 30x40", "30X40+1+2"], (1, 2, 30, 40)),
    ],
)
def test_values_as_people_type_them(parse, texts, value):
    assert [parse(text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize("parse", [params.grid, params.share, params.pixel_count, params.crop])
@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "0x3", "101%", "1,2,3"])
def test_nonsense_is_refused(parse, text):
    with pytest.raises(ValueError, match=r"is not|must be"):
        parse(text)


def test_sizes():
    texts = [size_text(size) for size in (999, 1000, 77_249, 999_600, 120_000_000)]
    assert texts == ["999 B", "1.00 kB", "77.2 kB", "1.00 MB", "120 MB"]


def test_printable_keeps_letters_and_escapes_controls():
    assert printable("é 写真\x1b\u202e\udcff") == r"é 写真\x1b\u202e\udcff"


@pytest.mark.parametrize(("terminal", "quiet"), [(True, False), (True, True), (False, False)])
def test_the_bar_shows_on_a_terminal_only(monkeypatch, terminal, quiet):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with progress_bar("working", quiet) as progress:
        progress(1, 2)
    assert ("50%" in stream.getvalue()) == (terminal and not quiet)
