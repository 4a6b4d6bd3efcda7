"""NetCDF. Version 4 is HDF5, and version 3 shares its conventions and its restorer."""
