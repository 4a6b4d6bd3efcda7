"""Read an HDF5 file, or a NetCDF-4 file, as named arrays."""

import tempfile
from typing import BinaryIO, cast

from pcacompress.formats.array_io import file_bytes
from pcacompress.formats.hdf5.arrays import arrays_of
from pcacompress.formats.hdf5.copy import copy_file
from pcacompress.formats.hdf5.listing import list_file
from pcacompress.formats.hdf5.opening import open_hdf5
from pcacompress.formats.hdf5.variables import skeleton_of
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.reader_results import Dataset, Rest
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import MetadataPolicy, ReadSettings


def read_hdf5(file: SourceFile, settings: ReadSettings) -> Dataset:
    """The arrays are its numeric datasets with two or more axes, named by their paths."""
    data = file_bytes(file.stream).data
    opened = file.cleanup.enter_context(open_hdf5(data))
    listing = list_file(opened, data)
    coded = listing.worth_coding(settings.array)

    def rest(keys: KeyFilter, policy: MetadataPolicy) -> Rest:
        removed = listing.removed_attributes(keys)
        if not keys.removes:
            return Rest(skeleton_of(file.stream, listing, coded))
        # A deleted attribute's value would stay in the file, so we copy everything else instead.
        with tempfile.TemporaryFile() as temporary:
            stream = cast(BinaryIO, temporary)
            copy_file(opened, stream, removed)
            stream.flush()
            with open_hdf5(file_bytes(stream).data) as reopened:
                copied = list_file(reopened, file_bytes(stream).data)
            skeleton = skeleton_of(
                stream, copied, [copied.by_name[variable.name] for variable in coded]
            )
        return Rest(skeleton, notes=("removed its user block",) if opened.userblock_size else ())

    return Dataset(arrays_of(file.stream, listing, coded), rest)
