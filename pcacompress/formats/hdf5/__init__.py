"""HDF5, and so NetCDF-4. h5py lists what a file holds; no library is needed to restore one."""
