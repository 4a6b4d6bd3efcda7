"""Encode, decode and check many files at once.

`jobs`, `sidecars` and `names` list the files and name their outputs before any work starts. `run`
then hands each job to a `task` on one of the `workers`, and `guard` protects existing files. A
mirror is an output folder with the same tree as the source folder.
"""
