"""Each part of the archive format has a frozen example, so that no release can drop it unseen."""

import numpy as np
import pytest

from pcacompress.archive import read_archive
from pcacompress.archive.tags import Tag, unpack_fields
from pcacompress.entropy.fields import Cursor
from pcacompress.picture.carried import MAIN_FILE, Carried
from pcacompress.settings.formats import DIALECTS, FORMATS
from pcacompress.settings.methods import BY_PAYLOAD, STORED
from tests.pictures import ROOT

# The files named "decoded" hold what the others must decode to.
PATHS = [path for path in ROOT.glob("tests/*/frozen/*.npz") if not path.name.startswith("decoded")]


@pytest.fixture(scope="module")
def headers():
    def header_of(path):
        with path.open("rb") as stream:
            return read_archive(stream, None).header

    return list(map(header_of, PATHS))


def test_every_payload_and_every_tag():
    payloads, tags = set(), set()
    for path in PATHS:
        with np.load(path) as members:
            cursor = Cursor(members["h"].tobytes(), "its header")
        payloads.add(cursor.take(2)[1])
        cursor.varint(), cursor.varint(), cursor.take(2)  # the size, the channels and the type
        tags.update(unpack_fields(cursor))
    assert payloads == set(BY_PAYLOAD)
    assert tags == set(Tag) - {Tag.END}


def test_every_kind_of_scientific_header(headers):
    assert {key for header in headers for key in header.metadata.science} >= set(DIALECTS)


def test_the_skeleton_of_every_format_that_has_one(headers):
    coded = [header.metadata for header in headers if header.method != STORED]
    found = {one.origin.format for one in coded if one.carried and MAIN_FILE in one.carried.files}
    assert found == {name for name, row in FORMATS.items() if row.restorer}


def test_every_key_and_every_coding_of_the_carried_files(headers):
    carried = [header.metadata.carried for header in headers if header.metadata.carried]
    for key, default in vars(Carried()).items():
        assert any(getattr(one, key) != default for one in carried), key
    assert {packed[0] for one in carried for packed in one.files.values()} == {0, 1, 2}
