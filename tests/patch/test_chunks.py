"""Archives stay sound when the installed pcodec writes a newer format than 4.1."""

import pytest
from pcodec.wrapped import FileCompressor, FileDecompressor

from pcacompress.errors import ArchiveError
from pcacompress.patch import decoder, encoder
from pcacompress.patch.bitstream import chunks
from pcacompress.samples.layout import Layout
from tests.pictures import assert_same, photo

PIXELS = photo(96, 128)
LAYOUT = Layout.of(PIXELS)
MAJOR = bytes([200, 0, 7])
"""The header of an imagined format, in which all bits of metadata and pages are inverted."""


def inverted(data):
    return bytes(255 - byte for byte in data)


class MinorCompressor:
    """A newer minor version, which leaves plain chunks as they were."""

    def write_header(self):
        return bytes([4, 200])

    def chunk_compressor(self, *args):
        return FileCompressor().chunk_compressor(*args)


class MajorCompressor:
    def write_header(self):
        return MAJOR

    def chunk_compressor(self, *args):
        self.chunk = FileCompressor().chunk_compressor(*args)
        return self

    def write_meta(self):
        return inverted(self.chunk.write_meta())

    def write_page(self, index):
        return inverted(self.chunk.write_page(index))


class MajorDecompressor:
    """Like any later pcodec, it reads the earlier formats too."""

    @classmethod
    def new(cls, data):
        return (cls(), len(MAJOR)) if data.startswith(MAJOR) else FileDecompressor.new(data)

    def chunk_decompressor(self, data, name):
        installed, _ = FileDecompressor.new(FileCompressor().write_header())
        self.chunk, used = installed.chunk_decompressor(inverted(data), name)
        return self, used

    def read_page_into(self, data, count, out):
        return self.chunk.read_page_into(inverted(data), count, out)


def test_a_newer_minor_version_keeps_the_static_tables(monkeypatch):
    before = encoder.encode(PIXELS, LAYOUT, 75).payload
    monkeypatch.setattr(chunks, "FileCompressor", MinorCompressor)
    after = encoder.encode(PIXELS, LAYOUT, 75).payload
    assert after != before
    assert len(after) == len(before)
    assert_same(decoder.decode(after, LAYOUT), decoder.decode(before, LAYOUT))


def test_a_newer_major_version_does_without_static_tables_and_reads_old_archives(monkeypatch):
    before = encoder.encode(PIXELS, LAYOUT, 75).payload
    expected = decoder.decode(before, LAYOUT)
    with monkeypatch.context() as later:
        later.setattr(chunks, "FileCompressor", MajorCompressor)
        later.setattr(chunks, "FileDecompressor", MajorDecompressor)
        after = encoder.encode(PIXELS, LAYOUT, 75).payload
        assert len(after) > len(before)
        for payload in (before, after):
            assert_same(decoder.decode(payload, LAYOUT), expected)
    with pytest.raises(ArchiveError, match="newer pcodec"):
        decoder.decode(after, LAYOUT)
