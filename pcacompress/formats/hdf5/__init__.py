"""Read, write and restore HDF5 files, which include NetCDF-4 files.

h5py lists what a file holds (`listing.py`). We find each dataset's bytes ourselves
(`chunk_index.py`), so that `restore.py` can put them back without the HDF5 library. A *variable* is
an HDF5 dataset or a NetCDF variable. It is *coded* if it is cut out of the skeleton and compressed.
"""
