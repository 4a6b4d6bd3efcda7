"""Example files like those that phones and photo managers write."""

import io
import struct

import numpy as np
import pillow_heif
from PIL import Image

from tests.pictures import saved

PLACE = b"+48.8584+002.2945/"


def lossy(pixels, kind, **options):
    """Like `saved`, but it can write HEIF too."""
    if kind != "HEIF":
        return saved(pixels, kind, **options)
    stream = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(stream, **options)
    return stream.getvalue()


def box(kind, *parts):
    body = b"".join(parts)
    return (8 + len(body)).to_bytes(4) + kind + body


def apple_tags():
    """Apple's tags for a clip: its position, its date, and the ID of its Live Photo."""
    tags = {
        b"location.ISO6709": PLACE,
        b"creationdate": b"2020-01-02T03:04:05+0100",
        b"content.identifier": b"PAIRING-ID",
    }
    keys = [box(b"mdta", b"com.apple.quicktime." + name) for name in tags]
    values = [
        box(number.to_bytes(4), box(b"data", b"\0\0\0\1", bytes(4), value))
        for number, value in enumerate(tags.values(), 1)
    ]
    handler = box(b"hdlr", bytes(8), b"mdta", bytes(14))
    return box(b"meta", handler, box(b"keys", len(keys).to_bytes(8), *keys), box(b"ilst", *values))


def apple_note():
    """An iPhone's maker note: a pairing ID, a gain map's strength, and something private."""
    entries = struct.pack(">H HHII HHII HHII I", 3, 17, 2, 11, 64, 21, 2, 7, 75, 33, 10, 1, 56, 0)
    return b"Apple iOS\0\0\1MM" + entries + struct.pack(">2i", 3, 2) + b"PAIRING-ID\0SECRET\0"


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def samsung_trailer(**blocks):
    parts = [b"\0\0\1\x0a" + struct.pack("<I", len(n)) + n.encode() + x for n, x in blocks.items()]
    entries = [
        b"\0\0\1\x0a" + struct.pack("<2I", sum(map(len, parts[index:])), len(part))
        for index, part in enumerate(parts)
    ]
    directory = b"SEFH" + struct.pack("<2I", 107, len(parts)) + b"".join(entries)
    return b"".join(parts) + directory + struct.pack("<I", len(directory)) + b"SEFT"


def clip(size=300):
    """An MP4 with its position in a tag, in Apple's keys and in a track of its own."""
    head, frames = box(b"ftyp", b"mp42\0\0\0\0isom"), np.random.default_rng(1).bytes(size)
    tables = {b"stsc": (1, 1, 1, 1), b"stsz": (0, 1, len(PLACE)), b"stco": (1, len(head) + 8)}
    listed = [box(kind, np.array((0, *row), ">u4").tobytes()) for kind, row in tables.items()]
    samples = box(b"stbl", box(b"stsd", bytes(8), box(b"camm")), *listed)
    tags = box(b"udta", box(b"\xa9xyz", PLACE)), apple_tags()
    track = box(b"trak", box(b"mdia", box(b"minf", samples)))
    return head + box(b"mdat", PLACE, frames) + box(b"moov", box(b"mvhd", bytes(100)), track, *tags)


def packet(attributes="", elements=""):
    spaces = {
        "xmp": "http://ns.adobe.com/xap/1.0/",
        "dc": "http://purl.org/dc/elements/1.1/",
        "exif": "http://ns.adobe.com/exif/1.0/",
        "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
        "Camera": "http://ns.google.com/photos/1.0/camera/",
        "tiff": "http://ns.adobe.com/tiff/1.0/",
        "xmpNote": "http://ns.adobe.com/xmp/note/",
        "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
        "GImage": "http://ns.google.com/photos/1.0/image/",
        "maker": "urn:maker",
    }
    declared = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in spaces.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {declared} {attributes}>{elements}</rdf:Description>"
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def keywords(*words):
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in words)
    return f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>"


def iptc_segment(*datasets):
    """An IPTC segment for Pillow's `extra`. Each dataset is a number in record 2, and a value."""
    block = b"".join(struct.pack(">3BH", 28, 2, n, len(value)) + value for n, value in datasets)
    body = b"Photoshop 3.0\08BIM\4\4\0\0" + len(block).to_bytes(4) + block + bytes(len(block) % 2)
    return segment(0xED, body)


def gain_map(**options):
    """A gain map that is dark on the left and bright on the right."""
    ramp = np.tile(np.linspace(0, 255, 16).astype(np.uint8), (12, 1))
    return saved(
        ramp,
        "JPEG",
        xmp=packet('hdrgm:Version="1.0" hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'),
        **options,
    )


def motion_photo(pixels, map_options=None, **options):
    """A JPEG with a gain map and a clip."""
    pointers = (
        f'hdrgm:Version="1.0" Camera:MicroVideo="1" Camera:MicroVideoOffset="{len(clip())}" '
        'Camera:MicroVideoPresentationTimestampUs="1234" xmp:Rating="4"'
    )
    photo = saved(pixels, "JPEG", xmp=packet(pointers), quality=95, **options)
    return photo + gain_map(**map_options or {}) + clip()
