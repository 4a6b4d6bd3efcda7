"""Read a NetCDF file, of version 3 or 4, as named arrays."""

from dataclasses import replace

from pcacompress.formats.array_io import file_bytes
from pcacompress.formats.hdf5.arrays import arrays_of
from pcacompress.formats.hdf5.variables import skeleton_of
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.netcdf.classic import SIGNATURE, Header
from pcacompress.formats.reader_results import Dataset, Rest
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import MetadataPolicy, ReadSettings


def read_netcdf(file: SourceFile, settings: ReadSettings) -> Dataset:
    """The arrays are its numeric variables with two or more axes."""
    if file.stream.read(len(SIGNATURE)) != SIGNATURE:
        from pcacompress.formats.hdf5.read import read_hdf5

        return read_hdf5(file, settings)
    header = Header(file_bytes(file.stream).data)
    listing = header.listing()
    coded = listing.worth_coding(settings.array)

    def rest(keys: KeyFilter, policy: MetadataPolicy) -> Rest:
        skeleton = skeleton_of(file.stream, listing, coded)
        removed = listing.removed_attributes(keys)
        if not keys.removes:
            return Rest(skeleton)
        shorter = header.without(removed)
        return Rest(replace(skeleton, data=shorter + skeleton.data[len(shorter) :]))

    return Dataset(arrays_of(file.stream, listing, coded), rest)
