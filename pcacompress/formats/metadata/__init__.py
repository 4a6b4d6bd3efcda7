"""Reading and filtering metadata: EXIF, XMP, IPTC, text, and scientific headers.

A *block* is one piece of EXIF, XMP or IPTC. The *policy* is the value of `--metadata`, which says
what an archive keeps; see policy.py and docs/metadata.md.
"""
