"""A plain decoder of predicted blocks, which follows docs/bounded-format.md and shares no code
with the package."""

import zlib

import numpy as np
from pcodec import standalone

from tests.bounded.reference_scan import scanned

F = np.float32
PHASES = [(0, 0), (1, 1), (0, 1), (1, 0)]
TAPS = {
    1: [(1, 1), (1, -1), (1, 3), (1, -3), (3, 1), (3, -1)],
    2: [(0, 1), (1, 0), (1, 2), (1, -2), (2, 1), (2, -1)],
    3: [(0, 1), (1, 0), (1, 1), (1, -1), (0, 3), (3, 0)],
}
BOXES = {1: (-1, -1), 2: (-2, -1), 3: (-1, -2)}
PLAIN = [64, 64] + [0] * 11, [178, 172] + [0] * 6


class Bytes:
    def __init__(self, data):
        self.data = bytes(data)

    def take(self, count):
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def varint(self):
        (byte,) = self.take(1)
        return byte if byte < 128 else byte - 128 + 128 * self.varint()

    def numbers(self, count, dtype):
        if count * np.dtype(dtype).itemsize <= 32:
            return np.frombuffer(self.take(count * np.dtype(dtype).itemsize), dtype)
        return standalone.simple_decompress(self.take(self.varint()))

    def integers(self, count):
        width = self.take(1)[0] if count else 1
        if width:
            return self.numbers(count, f"<i{width}").astype(int)
        listed, found = self.varint(), np.zeros(count, int)
        places = np.cumsum(self.integers(listed) + 1) - 1
        found[places] = self.integers(listed)
        return found

    def paste(self, planes):
        if runs := self.varint():
            axes = [(), (1,), (0,), (0, 1)][self.take(1)[0]]
            edges = np.column_stack([self.integers(runs), self.integers(runs)]).cumsum()
            mask = np.searchsorted(edges, np.arange(planes.size), "right").reshape(planes.shape)
            for axis in axes:
                mask = (mask % 2).cumsum(axis)
            planes[mask % 2 == 1] = self.numbers((mask % 2).sum(), planes.dtype)


def decode(payload, shape, dtype):
    """(C, H, W) samples."""
    data, out, groups = Bytes(payload), np.empty(shape, dtype), []
    rows, columns = data.varint(), data.varint()
    while sum(groups) < shape[0]:
        size, count = data.varint(), data.varint()
        groups += [size] * count
    for group in np.split(out, np.cumsum(groups)[:-1]):
        for top in range(0, shape[1], rows):
            for left in range(0, shape[2], columns):
                tile = group[:, top : top + rows, left : left + columns]
                tile[...] = block(Bytes(data.take(data.varint())), tile.shape, out.dtype)
    return out


def block(data, shape, dtype):
    (codec,) = data.take(1)
    assert codec in (0, 6)
    crc, (kind,) = int.from_bytes(data.take(4), "little"), data.take(1)
    listed = data.numbers(data.varint() if kind == 2 else 2, dtype)
    units = (data.integers(shape[0]) << 42).view(float) if kind == 1 else np.ones(shape[0])
    numbers, mask = scanned(data, shape) if codec else (predicted(data, shape), None)
    if kind == 2:
        samples = listed[numbers.clip(0, len(listed) - 1)]
    elif kind == 0 and dtype.kind == "f":
        bits = numbers.astype(f"i{dtype.itemsize}")
        samples = np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits).view(dtype)
    else:
        samples = (numbers * units[:, None, None]).clip(*listed.astype(float)).astype(dtype)
    if mask is not None:
        samples[mask] = data.numbers(1, dtype)
    data.paste(samples)
    assert zlib.crc32(samples.tobytes()) == crc
    return samples


def stages_of(count, depth, reach, shape):
    """Each stage's batches, as lists of (plane, references)."""
    stages, done = [[(plane, []) for plane in range(count)]], []
    for d in range(depth, -1, -1):
        bands = [b for b in range(0, shape[0], 2**d) if b not in done]
        nearest = {b: sorted(done, key=lambda o, b=b: (abs(o - b), o))[:reach] for b in bands}
        stages.append(
            [(count + b, [*range(count), *(count + o for o in nearest[b])]) for b in bands]
        )
        done += bands
    for stage in filter(None, stages):
        cuts = min(len(stage), -(-len(stage) * shape[1] * shape[2] // 2**20))
        yield [[stage[i] for i in part] for part in np.array_split(range(len(stage)), cuts)]


def predicted(data, shape):
    count, depth, reach, wide, streams = (data.varint() for _ in range(5))
    stream_of = np.searchsorted(
        np.cumsum([data.varint() for _ in range(streams - 1)]), range(128), "right"
    )
    stages = list(stages_of(count, depth, reach, shape))
    batches = [batch for stage in stages for batch in stage]
    table = np.array([[data.varint() for _ in range(1 + streams)] for _ in batches])
    centres, steps = data.integers(shape[0]), np.r_[[7] * count, data.integers(shape[0])]
    needed = sum(len(references) for batch in batches for _, references in batch)
    weights = iter(data.integers(needed))
    a, c = data.integers(2 * len(steps) * bool(needed)).reshape(2, -1)
    total = table[:, 0].sum()
    predictors = zip(
        data.integers(13 * total).reshape(-1, 13),
        data.integers(8 * total).reshape(-1, 8) + 128,
        strict=True,
    )
    # Slabs are decoded in order here, so each stream is simply read from end to end.
    symbols = [iter(data.integers(size)) for size in table[:, 1:].sum(0)]

    def read(contexts):
        return np.reshape([next(symbols[stream_of[x]]) for x in contexts.ravel()], contexts.shape)

    kind = np.float64 if wide else F
    planes, sizes = np.zeros((len(steps), *shape[1:]), kind), []
    for stage in stages:
        guide = guide_of(sizes, shape[1:])
        for batch in stage:
            own = steps[[plane for plane, _ in batch], None, None].astype(kind)
            values, magnitudes = pyramid(read, predictors, own, guide)
            sizes += list(magnitudes)
            for value, (plane, references) in zip(values, batch, strict=True):
                terms = (
                    next(weights) * 2.0 ** (a[plane] - c[j]) * planes[j].astype(float)
                    for j in references
                )
                planes[plane] = value + np.rint(sum(terms)).astype(kind)
    return planes[count:].astype(int) + centres[:, None, None]


def guide_of(magnitudes, size):
    total = sum((np.minimum(one, 4095) for one in magnitudes), np.zeros(size, F))
    if len(magnitudes) < 8:
        total = np.lib.stride_tricks.sliding_window_view(np.pad(total, 1, "edge"), (3, 3)).sum(
            (2, 3)
        )
    return total * F(total.size / (1 + total.sum(dtype=float)))


def code(number):
    return np.int32((number + 824) << 20).view(F)


def pyramid(read, predictors, steps, guide):
    values = np.zeros((len(steps), *guide.shape), steps.dtype)
    sizes = np.zeros(values.shape, F)
    first = read(np.full(steps.shape, 48))
    values[:, :1, :1], sizes[:, :1, :1] = (
        first.astype(steps.dtype) * steps,
        np.minimum(abs(first), 2**30),
    )
    latest = sizes[:, :1, :1].copy()
    for stride in [2**n for n in range(30, -1, -1) if 2**n < max(guide.shape)]:
        level = [array[..., ::stride, ::stride] for array in (values, sizes, guide)]
        for phase in 1, 2, 3:
            own = np.s_[..., PHASES[phase][0] :: 2, PHASES[phase][1] :: 2]
            if count := level[0][own].size:
                predictor = next(predictors) if count >= 384 else PLAIN
                predictions, contexts = predict(phase, predictor, *level, steps, latest)
                symbols = read(contexts)
                level[0][own] = predictions + symbols.astype(steps.dtype) * steps
                level[1][own] = np.minimum(abs(symbols), 2**30)
                latest = level[1][own].mean((1, 2), dtype=float, keepdims=True).astype(F)
    return values, sizes


def predict(phase, predictor, values, sizes, guide, steps, latest):
    (top, left), (weights, codes), kind = PHASES[phase], predictor, steps.dtype.type
    shape = values[:, top::2, left::2].shape

    def within(array, parity, down, across):
        """Of one phase, from each of this phase's own rows and columns."""
        part = array[:, parity[0] :: 2, parity[1] :: 2]
        part = part if part.size else array[:, ::2, ::2]
        part = part.take(np.arange(shape[1]) + down, 1, mode="clip")
        return part.take(np.arange(shape[2]) + across, 2, mode="clip")

    def sides(array, tap):
        places = [
            (top + sign * TAPS[phase][tap][0], left + sign * TAPS[phase][tap][1])
            for sign in (1, -1)
        ]
        return [within(array, (y % 2, x % 2), y // 2, x // 2) for y, x in places]

    def four(terms):
        return (terms[0] + terms[1]) + (terms[2] + terms[3])

    down, across = BOXES[phase]
    box = [
        four([within(sizes, PHASES[phase - 1], down + y, across + x) for x in range(4)])
        for y in range(4)
    ]
    pairs = [np.add(*sides(values, tap)) for tap in range(6)]
    slopes = abs(np.subtract(*sides(values, 0))) + abs(np.subtract(*sides(values, 1)))
    features = [F(1), four(sides(sizes, 0) + sides(sizes, 1)), four(box), F(slopes / steps)]
    features += [F(np.maximum(pairs[0], 0) / steps), latest, guide[top::2, left::2] * latest]
    expected = sum(
        (feature * code(x) for feature, x in zip(features, codes[:7], strict=True) if x),
        np.zeros(shape, F),
    )
    base, active = (
        sum(
            (pair * kind(w / 256) for pair, w in zip(pairs, six, strict=True) if w),
            np.zeros(shape, kind),
        )
        for six in (weights[:6], weights[6:12])
    )
    blend = expected / (expected + code(max(codes[7], 1)))
    predictions = np.rint(base + active * blend + steps * kind(weights[12] / 16))
    return predictions, np.clip((expected.view(np.int32) >> 21) - 472, 0, 127)
