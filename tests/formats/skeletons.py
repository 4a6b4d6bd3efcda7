"""Take a file apart into its skeleton and its arrays, damage them, and put it together again."""

import contextlib
import io
import mmap
from dataclasses import replace

from pcacompress import PCACompressError, ReadSettings
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import open_file
from pcacompress.formats.write import with_errors_explained
from pcacompress.settings.formats import load

ODD_VALUES = None, -1, 0, 1, 2**62, 1.5, "", "../x", [], [[]], {}, True


def damaged_bytes(data, random, within=None):
    """The data cut short, or with a few bytes changed among the first `within`."""
    if random.random() < 0.2:
        return data[: random.randrange(len(data))]
    changed = bytearray(data)
    for _ in range(random.randint(1, 3)):
        byte = random.choice([random.randrange(256), *b"019 -"])
        changed[random.randrange(min(within or len(data), len(data)))] = byte
    return bytes(changed)


def damaged_json(value, random, odd_values=ODD_VALUES):
    """A copy of the value in which one item, at any depth, is replaced by an odd one."""
    if value and isinstance(value, dict) and random.random() < 0.9:
        key = random.choice(list(value))
        return {**value, key: damaged_json(value[key], random, odd_values)}
    if value and isinstance(value, list) and random.random() < 0.8:
        at = random.randrange(len(value))
        return [*value[:at], damaged_json(value[at], random, odd_values), *value[at + 1 :]]
    return random.choice(odd_values)


def taken_apart(source):
    """The file's format, its skeleton as an archive would return it, and its pictures by name."""
    settings = ReadSettings()
    with open_file(source) as file:
        dataset = load(file.format.reader)(file, settings)
        pictures = {a.info.name: from_raw(a.read(settings), settings) for a in dataset.arrays}
        skeleton = dataset.rest(KeyFilter(), "all").skeleton
    return file.format, Skeleton.from_bytes(skeleton.to_bytes(), None), pictures


def restored(row, skeleton, pictures):
    stream, restore = io.BytesIO(), load(row.restorer)
    with_errors_explained(row, lambda out: restore(skeleton, pictures.__getitem__, out))(stream)
    return stream.getvalue()


def is_read_into_files(source):
    """Whether the reader leaves the first array in a mapped file, and not in ordinary memory."""
    with open_file(source) as file:
        dataset = load(file.format.reader)(file, ReadSettings())
        array = dataset.arrays[0].read(ReadSettings()).pixels
    while (base := getattr(array, "base", getattr(array, "obj", None))) is not None:
        array = base
    return isinstance(array, mmap.mmap)


def sizes_after_damage(source, random, count):
    """Damage the skeleton `count` times, and list the size of each file that was still restored.

    Any error but the package's own fails the test.
    """
    (row, skeleton, pictures), sizes = taken_apart(source), []
    for number in range(count):
        if number % 3:
            data = damaged_bytes(skeleton.to_bytes(), random, 12 if number % 3 == 1 else None)
        else:
            data = replace(
                skeleton, instructions=damaged_json(skeleton.instructions, random)
            ).to_bytes()
        with contextlib.suppress(PCACompressError):
            sizes.append(len(restored(row, Skeleton.from_bytes(data, 1), pictures)))
    return sizes
