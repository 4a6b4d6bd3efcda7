"""Read NetCDF files.

Version 4 is HDF5. Version 3 has its own header, but shares the rest of the code in `formats/hdf5`.
"""
