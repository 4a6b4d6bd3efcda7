"""Measure what compression does to a picture: sweeps, spectra, components and comparisons.

The results are plain data, which `plots` draws.
"""
