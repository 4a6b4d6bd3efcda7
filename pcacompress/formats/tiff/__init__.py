"""Read, write and restore TIFF files.

Samples are read with tifffile and imagecodecs, because Pillow silently misreads many kinds of grey
and RGB. A *page* is one picture in the file, and a *directory* (IFD) is a list of tags. A *segment*
is one strip or tile of a page. A page's *keyframe* is tifffile's term for the first page that is
stored in the same way.

Reading starts in `read.py`. `cut.py` makes the skeleton, which is the file without its segments,
and `restore.py` puts them back. `write.py` makes a new file from any picture.
"""
