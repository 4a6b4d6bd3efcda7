"""Entropy coders and small fields: the ways in which every method turns numbers into bytes."""
