"""Sweeps, spectra and comparisons, as data. `plots` draws them."""
