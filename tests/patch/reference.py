"""A plain, slow decoder of patch archives that follows docs/patch-format.md part by part.

It shares only the model files with the package, and it expects an undamaged archive. It leaves
alpha out, which is the same under both methods.
"""

import hashlib
import io
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import product

import numpy as np
from pcodec.wrapped import FileDecompressor

MODELS = files("pcacompress").joinpath("patch/models")
MODEL_FILES = [path for path in MODELS.iterdir() if path.name.endswith(".npz")]
UNHASHED = (
    "basis_bits",
    "detector",
    "estimate",
    "look",
    "name",
    "preselection",
    "rate",
    "static_counts",
)
PIXEL_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
SIZES = (32, 16, 8, 4)
E = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
SUBBANDS = range(len(E) - 1)
NEXT = ((0, 2), (5, 7), (1, 3), (4, 6), (2, 0), (7, 5), (3, 1), (6, 4))
NEIGHBOURS = [step for step in product((-1, 0, 1), repeat=2) if step != (0, 0)]
QUARTERS = list(product((0, 1), repeat=2))
ADJACENT = [(-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]
TEMPLATE = [
    (row, column)
    for row, columns in (
        (0, [-1]),
        (-1, [0, 1, -1, 2, 3, 4, 5, 6]),
        (0, range(-2, -7, -1)),
        (-1, range(-2, -7, -1)),
        (-2, range(-6, 7)),
        (-3, range(-3, 4)),
        (-4, range(-2, 3)),
    )
    for column in columns
]


class Cursor:
    def __init__(self, data):
        self.rest = data

    def take(self, count):
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def byte(self):
        return self.take(1)[0]

    def varint(self):
        byte = self.byte()
        return byte if byte < 128 else byte - 128 + 128 * self.varint()


def unzigzag(number):
    return -(number + 1) // 2 if number % 2 else number // 2


def clip(number, low, high):
    return max(low, min(number, high))


def decode(archive):
    """The (H, W, C) colour channels of an archive."""
    with np.load(io.BytesIO(archive)) as members:
        data = Cursor(members["h"].tobytes())
    assert data.take(2) == b"\1\1"
    width, height, channels = data.varint(), data.varint(), data.byte()
    dtype = np.dtype(PIXEL_TYPES[data.byte()])
    fields = {tag: data.take(data.varint()) for tag in iter(data.varint, 0)}
    low, high = (0, 255) if dtype == np.uint8 else struct.unpack("<2d", fields[2])
    shape, model = (height, width, channels), find_model(data.rest[:4])
    if "indices_hidden_weights" not in model:
        return decode_patches(data, shape, dtype, low, high)
    data.take(4)
    layer = palette_layer(Cursor(data.take(data.varint())), shape, model)
    residual = decode_patches(data, shape, np.dtype("i2"), -255, 255)
    return (layer + residual).clip(0, 255).astype(dtype)


def decode_patches(data, shape, dtype, low, high):
    # 1. Payload header
    height, width, channels = shape
    transposed = width > 32768 and width > height
    if transposed:
        height, width = width, height
    name, step_exponent, flags, skip_threshold = struct.unpack("<4sHBB", data.take(8))
    colours = np.frombuffer(data.take(channels**2), np.int8).reshape(channels, channels)
    model = find_model(name)
    tilt = data.byte() if "opponents" in model else 0
    strip_height = 32 * (data.varint() + 1)
    assert flags % 2 != model["lapped"]
    strips = []
    for top in range(0, height, strip_height):
        body = data.take(data.varint()) if top + strip_height < height else data.rest
        shape = (min(strip_height, height - top), width, channels)
        strips.append(Strip(Cursor(body), shape, model, step_exponent, tilt))

    # 7 and 8. Planes and the restoration filter
    planes = np.concatenate([strip.planes() for strip in strips], axis=1)
    if model["lapped"]:
        for top in range(32, planes.shape[1], 32):
            unlap(planes, top, 4)
        for left in range(32, planes.shape[2], 32):
            unlap(planes.transpose(0, 2, 1), left, 4)
    planes = restore(
        planes, [row for strip in strips for row in strip.cells()], model, skip_threshold
    )

    # 9. Picture
    span, step = high - low or 1, 2 ** (-step_exponent / 1024)
    pixels = step * planes[:, :height, :width].transpose(1, 2, 0)
    if "opponents" in model:
        values = low + span * from_opponents(pixels, colours / 100, flags == 2, tilt, model)
    else:
        values = low + span / 2 + span * pixels @ colours.T / 100
    picture = (values if dtype.kind == "f" else values.round()).clip(low, high).astype(dtype, "C")
    for top, strip in zip(range(0, height, strip_height), strips, strict=True):
        pixels = picture[top : top + strip_height].reshape(-1, channels)
        for i in range(len(pixels)):
            pixels[i] = pixels[i - strip.vectors.get((i // width // 4, i % width // 4), 0)]
    return picture.transpose(1, 0, 2) if transposed else picture


def from_opponents(pixels, colours, is_linear, tilt, model):
    """9. Shares of the range, under a perceptual model."""
    flare, opponents = model["flare"] / 4096, model["opponents"][: len(colours), : len(colours)]
    opponents = opponents * 2 ** (tilt * model["tilts_planes"][: len(colours)] / 2**17)
    cones = np.maximum(pixels @ opponents.T / 4096 + 0.5 + flare, 0) ** 2
    light = cones @ np.linalg.inv(colours).T
    return (light - flare**2) / (1 + 2 * flare) if is_linear else np.sqrt(light.clip(0)) - flare


def find_model(name):
    for path in MODEL_FILES:
        with np.load(io.BytesIO(path.read_bytes())) as arrays:
            for role in {key.partition("_")[0] for key in arrays}:
                if arrays[f"{role}_name"].tobytes().startswith(name):
                    keys = sorted(key for key in arrays if key.startswith(f"{role}_"))
                    model = {key.partition("_")[2]: arrays[key].astype(np.int64) for key in keys}
                    needed = [model[key] for key in model if not key.startswith(UNHASHED)]
                    digest = hashlib.sha256(b"".join(a.astype("<i4").tobytes() for a in needed))
                    assert digest.digest().startswith(name)
                    return model
    raise LookupError(name.hex())


class Symbols:
    """2. The streams and the raw bits of a strip."""

    def __init__(self, data, model):
        table, self.streams = [], []
        while sum(run for run, _, _ in table) < 168:
            table.append((data.varint() + 1, *divmod(data.varint(), 4)))
        self.pcodec, used = FileDecompressor.new(data.rest)
        data.take(used)
        self.model = model
        for run, count, kind in table:
            stream = []
            while len(stream) < count:
                stream += self.chunk(data, min(count - len(stream), 2**20), kind)
            self.streams += [iter(stream)] * run
        self.bits = iter(np.unpackbits(np.frombuffer(data.rest, np.uint8)).tolist())

    def chunk(self, data, count, kind):
        size = 2 ** (kind % 3)
        if kind == 3:
            metadata = self.model["stock_metadata"][data.byte()].astype(np.uint8).tobytes()
            chunk, _ = FileDecompressor.new(b"\4\1")[0].chunk_decompressor(metadata, "u8")
        else:
            chunk, used = self.pcodec.chunk_decompressor(data.rest, f"u{8 * size}")
            data.take(used)
        symbols = np.empty(count, f"u{size}")
        data.take(chunk.read_page_into(data.rest, count, symbols)[1])
        return symbols.tolist()

    def read(self, context):
        return next(self.streams[self.model["context_places"][context]])

    def flag(self, logit):
        return (self.read(30 - min(abs(logit) // 16, 30)) != 0) != bool(logit > 0)

    def bit(self):
        return next(self.bits)

    def finish(self):
        assert not any(list(stream) for stream in self.streams)
        assert len(list(self.bits)) < 8


def read_block_vectors(symbols, height, width):
    """3. The block vector of each cell, by (row, column)."""
    rows, columns = height // 4, width // 4
    vectors, states = {}, defaultdict(int)
    by_row, by_column = [0] * rows, [0] * columns
    for diagonal in range(rows + columns - 1):
        cells = [(r, diagonal - r) for r in range(rows) if 0 <= diagonal - r < columns]
        new = []
        for r, c in cells:
            a = 3 * states[r, c - 1] + states[r - 1, c] or (9 if states[r - 1, c - 1] else 0)
            mode = symbols.read(144 + a + 10 * (by_row[r] == by_column[c]))
            states[r, c] = (0, 1, 1, 2)[mode]
            if mode == 3:
                new.append((r, c))
            else:
                vectors[r, c] = (0, by_row[r], by_column[c])[mode]
        for (r, c), y in [(cell, symbols.read(166)) for cell in new]:
            vectors[r, c] = 4 * (r * width + c) - (y * width + symbols.read(167))
        for r, c in cells:
            if vectors[r, c]:
                by_row[r] = by_column[c] = vectors[r, c]
    return vectors


@dataclass(eq=False)
class Unit:
    """A patch, or a cut square if it has no basis."""

    size: int
    row: int
    column: int
    basis: int | None = None
    step_delta: int = 0
    total: int = 0
    activity: int = 0
    end: int = 0
    ends: list = field(default_factory=lambda: [0, 0, 0])
    finals: list = field(default_factory=lambda: [0] * 6)
    history: dict = field(default_factory=lambda: defaultdict(int))
    states: dict = field(default_factory=lambda: defaultdict(int))

    def __post_init__(self):
        self.cut = self.basis is None
        self.length = 4 if self.cut else self.size**2
        self.levels = np.zeros((3, self.length), np.int64)
        self.first = lg(min(self.size, 128) - 1)


def lg(x):
    x = int(x)
    e = (x + 1).bit_length() - 1
    return min(255, 16 * e + (16 * (x + 1) >> e) - 16)


def summary(unit):
    return [unit.first, unit.total, unit.activity, unit.end] if unit else [0] * 4


class Strip:
    def __init__(self, data, shape, model, step_exponent, tilt):
        height, width, self.channels = shape
        self.model, self.tilt = model, tilt
        self.height, self.width = -(-height // 32) * 32, -(-width // 32) * 32
        self.roots = [unzigzag(data.varint()) for _ in range(self.channels)]
        self.symbols = symbols = Symbols(data, model)
        self.vectors = (
            read_block_vectors(symbols, height, width)
            if not model["lapped"] and symbols.bit()
            else {}
        )
        # 4. Step deltas
        changes = [unzigzag(symbols.read(143)) for _ in self.squares(32)]
        self.step_deltas = np.cumsum(changes).reshape(self.grid(32))
        self.read_partition()
        for plane in range(self.channels):
            self.read_plane(plane, step_exponent)
        symbols.finish()

    # 5. Partition

    def grid(self, size):
        return -(-self.height // size), -(-self.width // size)

    def squares(self, size):
        return list(product(*map(range, self.grid(size))))

    def covering(self, size, row, column):
        """A square's own unit, or the larger patch that covers it, or None."""
        if (size, row, column) in self.tree:
            return self.tree[size, row, column]
        if size < 32:
            larger = self.covering(2 * size, row // 2, column // 2)
            return None if larger is None or larger.cut else larger
        return None

    def word(self, size, row, column):
        unit = self.covering(size, row, column)
        if unit is None or unit.cut:
            return 1 if unit else 0
        return 2 + sum(len(self.model[f"order_{s}"]) for s in SIZES if s > unit.size) + unit.basis

    def partition_logits(self, size, row, column):
        words = [self.word(size, row + down, column + across) for down, across in NEIGHBOURS]
        hidden = self.model[f"layout_rows_{size}"][range(8), words].sum(axis=0).clip(0, 1023)
        name = f"layout_output_{size}"
        return (hidden @ self.model[f"{name}_weights"] + self.model[f"{name}_bias"]) >> 8

    def read_pass(self, size, squares):
        logits = {square: self.partition_logits(size, *square) for square in squares}
        nodes = {at: 1 for at in squares if size == 4 or not self.symbols.flag(logits[at][0])}
        bases = len(self.model[f"order_{size}"])
        for _ in range(bases.bit_length() - 1):
            nodes = {
                at: 2 * node + self.symbols.flag(logits[at][node]) for at, node in nodes.items()
            }
        for at in squares:
            self.tree[size, *at] = Unit(size, *at, nodes[at] - bases if at in nodes else None)

    def read_partition(self):
        self.tree, listed, squares = {}, [], self.squares(32)
        for size in SIZES:
            for parity in ((0, 0), (1, 1), (0, 1), (1, 0)):
                self.read_pass(size, sorted(s for s in squares if (s[0] % 2, s[1] % 2) == parity))
            listed += [self.tree[size, *square] for square in squares]
            cut = [square for square in squares if self.tree[size, *square].cut]
            squares = [(2 * r + i, 2 * c + j) for r, c in cut for i, j in QUARTERS]
        self.top = 32
        while self.grid(self.top) != (1, 1):
            self.top *= 2
            for square in self.squares(self.top):
                self.tree[self.top, *square] = Unit(self.top, *square)
                listed.append(self.tree[self.top, *square])
        self.units = sorted(listed, key=lambda unit: (unit.cut, -unit.size, unit.basis or 0))
        for unit in self.units:
            unit.step_delta = self.step_deltas[
                unit.row * unit.size // 32, unit.column * unit.size // 32
            ]

    def around(self, unit):
        """Its parent and its four sides."""
        s, r, c = unit.size, unit.row, unit.column
        if unit.cut:
            sides = [(s, r - 1, c), (s, r, c - 1), (s, r + 1, c), (s, r, c + 1)]
        else:
            n, along = s // 4, s // 8
            steps = [(-1, along), (along, -1), (n, along), (along, n)]
            sides = [(4, r * n + down, c * n + across) for down, across in steps]
        return [self.tree.get((2 * s, r // 2, c // 2)), *(self.covering(*at) for at in sides)]

    def cells(self):
        """The patch that holds each 4x4 cell."""
        rows, columns = self.grid(4)
        return [[self.covering(4, r, c) for c in range(columns)] for r in range(rows)]

    # 6. Levels

    def strength(self, unit, position):
        if unit.cut or position >= unit.length:
            return 0
        return self.model[f"strengths_{unit.size}"][unit.basis, position]

    def predict(self, unit, p, b, whole):
        inputs = []
        for j in range(b - 4, b + 3):
            inputs += [unit.history[plane, j] for plane in range(3)]
            inputs.append(self.strength(unit, (E[j] + E[j + 1]) // 2) if j in SUBBANDS else 0)
        inputs += [32 * unit.cut, 32 * (unit.size == 4), 32 * (unit.size >= 32)]
        inputs += [clip(64 + 8 * unit.step_delta, 0, 255), *unit.finals[:4]]
        for other in (unit, *self.around(unit)):
            inputs += summary(other)
        values = np.array(inputs + whole)
        for layer, low, high in (("context_hidden", 0, 1023), ("context_output", -4096, 4096)):
            weights, bias = (self.model[f"{layer}_{name}"][p, b] for name in ("weights", "bias"))
            values = ((values @ weights + bias) >> 8).clip(low, high)
        return values

    def scale(self, unit, p, b, i, out):
        w = E[b + 1] - E[b]
        neighbours = [0] * 3 if unit.cut else self.model[f"relatives_{unit.size}"][:, unit.basis, i]
        h0 = self.strength(unit, i) - self.strength(unit, E[b] + w // 2)
        h1 = lg(abs(unit.levels[p, neighbours]).sum()) if w > 1 else 0
        h2 = lg(abs(unit.levels[:p, i]).sum())
        return clip((16 * (out[1] + 384) + out[2] * h0 + out[3] * h1 + out[4] * h2) >> 8, 0, 55)

    def read_subband(self, live, p, b, outs):
        positions = range(E[b], E[b + 1])
        for t in range(min(len(positions), 64)):
            for unit, i in product(live, positions[t::64]):
                state = unit.states[p, i // 64]
                q = state % 2
                k = self.symbols.read(31 + self.scale(unit, p, b, i, outs[unit]) + 56 * q)
                unit.levels[p, i] = max(2 * k - q, 0)
                unit.states[p, i // 64] = NEXT[state][k % 2]
        for unit, i in product(live, positions):
            if unit.levels[p, i] and self.symbols.bit():
                unit.levels[p, i] *= -1

    def read_plane(self, p, step_exponent):
        live, whole = self.units, [min(step_exponent // 64, 255), 0, 0, 0]
        for b in SUBBANDS[1 if p == 0 else 0 :]:
            outs = {unit: self.predict(unit, p, b, whole) for unit in live if unit.length > E[b]}
            live = [unit for unit, out in outs.items() if self.symbols.flag(out[0])]
            if not live:
                break
            self.read_subband(live, p, b, outs)
            for unit in self.units:
                unit.activity = 0
            for unit in live:
                capped = abs(unit.levels[p]).clip(0, 4096)
                mean = 16 * capped[E[b] : E[b + 1]].sum() // (E[b + 1] - E[b])
                unit.activity = unit.history[p, b] = lg(mean)
                unit.total, unit.end, unit.ends[p] = lg(capped.sum()), 8 * (b + 1), b + 1
            whole[1] = sum(unit.total for unit in live) // len(live)
            whole[2] = sum(unit.activity for unit in live) // len(live)
            whole[3] = 100 * len(live) // len(self.units)
        for unit in self.units:
            unit.finals[2 * p : 2 * p + 2] = unit.total, unit.end
            unit.total = unit.activity = unit.end = 0

    # 7. Planes

    def coefficients(self, unit, p):
        """Its coefficients after chroma from luma and the step."""
        coded, y = unit.levels[p].astype(float), unit.levels[0].astype(float)
        if p and y.any():
            coded += coded[0] * y / np.linalg.norm(y)
        share, detail = 1, 0.8125
        if "opponents" in self.model:
            share = self.model["delta_shares"][p] / 16
            detail = self.model["steps_details"][p, min(unit.size, 128).bit_length() - 4] / 4096
        factor = 2 ** (share * unit.step_delta / 4) if unit.size <= 32 else max(unit.size / 128, 1)
        return coded * factor * (detail if unit.cut else 1)

    def patch(self, unit, p, g, n):
        s, coded = unit.size, self.coefficients(unit, p)
        rotation = self.model[f"rotations_{s}"][unit.basis] / 63
        for _ in range(3):
            rotation = 1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation
        coded[1 : len(rotation) + 1] = rotation @ coded[1 : len(rotation) + 1]
        spectrum = np.zeros((s, s))
        spectrum.flat[self.model[f"order_{s}"][unit.basis]] = coded
        if "opponents" in self.model:
            spectrum *= self.model[f"steps_{s}"][p].reshape(s, s) / 4096
            spectrum *= 2 ** (self.tilt * self.model[f"tilts_{s}"].reshape(s, s) / 2**17)
        spectrum[0, 0] = g
        if s > 4:
            spectrum[:4, :4] += (self.model[f"slopes_{s}"] @ n / 4096).reshape(4, 4)
        return dct2(s).T @ spectrum @ dct2(s)

    def plane(self, p):
        pixels = np.empty((self.height, self.width))
        s, means = self.top, np.array([[self.roots[p] * self.top / 128]])
        while s >= 4:
            edged, finer = np.pad(means, 1, "edge"), np.empty(2 * np.array(means.shape))
            for (r, c), g in np.ndenumerate(means):
                n = np.array([edged[r + 1 + i, c + 1 + j] for i, j in NEIGHBOURS]) - g
                unit = self.tree.get((s, r, c))
                if unit and not unit.cut:
                    pixels[r * s : r * s + s, c * s : c * s + s] = self.patch(unit, p, g, n)
                if s > 4:
                    coded = self.coefficients(unit, p)[1:] if unit and unit.cut else 0
                    u, v, w = self.model[f"details_{min(s, 64)}"] @ n / 4096 + coded
                    quarters = [[g + u + v + w, g - u + v - w], [g + u - v - w, g - u - v + w]]
                    finer[2 * r : 2 * r + 2, 2 * c : 2 * c + 2] = np.array(quarters) / 2
            s //= 2
            means = finer[: self.grid(s)[0], : self.grid(s)[1]]
        return pixels

    def planes(self):
        planes = np.array([self.plane(p) for p in range(self.channels)])
        for s, unit in product((8, 16, 32), self.units):
            if unit.cut and unit.size == s and self.model["lapped"]:
                square = planes[:, unit.row * s :, unit.column * s :][:, :s, :s]
                for turned in (square, square.transpose(0, 2, 1)):
                    unlap(turned, s // 2, 2 if s == 8 else 4)
        return planes


def dct2(size):
    k, n = np.ogrid[:size, :size]
    return np.cos(np.pi * k * (n + 0.5) / size) * np.sqrt(np.where(k, 2, 1) / size)


def dct4(size):
    k, n = np.ogrid[:size, :size]
    return np.cos(np.pi * (k + 0.5) * (n + 0.5) / size) * np.sqrt(2 / size)


def unlap(planes, row, r):
    """Filter across the line above `row`, in place."""
    one, flip = np.eye(r), np.eye(r)[::-1]
    butterfly = np.block([[one, flip], [flip, -one]]) / np.sqrt(2)
    middle = np.eye(2 * r)
    middle[r:, r:] = flip @ dct2(r).T @ np.diag([1.35] + [1] * (r - 1)) @ dct4(r) @ flip
    lines = planes[:, row - r : row + r]
    lines[...] = np.linalg.inv(butterfly @ middle @ butterfly) @ lines


def side_inputs(patch):
    return [np.log2(patch.size) - 3, *(np.sqrt(E[end]) / patch.size for end in patch.ends)]


def restore(planes, cells, model, skip_threshold):
    """8. The planes with their corrections."""
    first, later, hidden_layer, gates, output = (
        model[f"restore_{name}"] / 4096
        for name in ("filters_first", "filters_later", "hidden", "gates", "output")
    )
    filters = [rows - rows.mean(axis=1, keepdims=True) for rows in (first, later, later)]
    channels, height, width = planes.shape
    edged = np.zeros((3, height + 4, width + 4))
    edged[:channels] = np.pad(planes, ((0, 0), (2, 2), (2, 2)), "edge")
    busy = {
        ((r + 4) // 8, c // 8)
        for r, c in np.ndindex(height // 4, width // 4)
        if max(side_inputs(cells[r][c])[1:]) >= skip_threshold / 128
    }
    restored = planes.copy()
    for y, x in product(range(0, height, 2), range(0, width, 2)):
        if ((y + 16) // 32, x // 32) in busy:
            patch = cells[y // 4][x // 4]
            f = 2 ** (patch.step_delta / 4)
            u = np.hstack([filters[p] @ edged[p, y : y + 6, x : x + 6].ravel() for p in range(3)])
            small = f / (f + abs(u))
            hidden = np.maximum(hidden_layer @ [*small, *side_inputs(patch), 1], 0)
            correction = output @ (u * small * (gates @ [*hidden, 1]))
            restored[:, y : y + 2, x : x + 2] += correction.reshape(3, 2, 2)[:channels]
    return restored


def network(model, name, inputs):
    hidden = inputs @ model[f"{name}_hidden_weights"] + model[f"{name}_hidden_bias"] >> 8
    return (
        hidden.clip(0, 1023) @ model[f"{name}_output_weights"] + model[f"{name}_output_bias"] >> 8
    )[0]


def read_indices(symbols, height, width, exceptions, model):
    places = np.cumsum([symbols.read(166) + 1 for _ in range(exceptions)]) - 1
    indices = {divmod(place, width): symbols.read(167) for place in places.tolist()}
    for r, c in sorted(
        np.ndindex(height, width), key=lambda at: (at[1] + 7 * (at[0] % 128), at[0])
    ):
        if (r, c) not in indices:
            seen = [
                indices[r + i, c + j] if r % 128 + i >= 0 and 0 <= c + j < width else 0
                for i, j in TEMPLATE
            ]
            alike = [index == seen[0] for index in seen]
            differs = not all(alike[:9]) and symbols.flag(
                network(model, "indices", np.array(alike))
            )
            indices[r, c] = seen[alike.index(False) if differs else 0]
    return np.array([indices[at] for at in np.ndindex(height, width)]).reshape(height, width)


def palette_layer(data, shape, model):
    """10. The layer's pixels."""
    height, width, channels = shape
    colours = np.array(list(data.take((data.byte() + 1) * channels))).reshape(-1, channels)
    covers, exceptions = data.take(17), data.varint()
    symbols = Symbols(data, model)
    indices = read_indices(symbols, height, width, exceptions, model)
    symbols.finish()
    pixels, edged = colours[indices], np.pad(indices, 3, "edge")
    for (r, c), own in np.ndenumerate(indices):
        window = edged[r : r + 7, c : c + 7]
        if others := [window[3 + i, 3 + j] for i, j in ADJACENT if window[3 + i, 3 + j] != own]:
            x = window == own
            kind = clip(network(model, "edges", x.ravel()) // 16, 0, 15)
            cover = covers[16 if (x == x[:1]).all() or (x == x[:, :1]).all() else kind]
            pixels[r, c] += (cover * (colours[others[0]] - colours[own]) + 64) // 128
    return pixels
