"""Reading and writing other programs' files, with their depth, alpha and metadata intact.

Start at read.py and write.py. Each format has a module or a folder here, and a row in
settings/formats.py.
"""
