"""The part of the plain decoder that follows "Scanned numbers" in docs/bounded-format.md."""

from collections import defaultdict, deque

import numpy as np

CROSS = [(0, 0), (0, -1), (-1, 0), (0, 1), (1, 0)]
CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
TAP_GROUPS = [
    ("own", [(0, -1), (0, -2), (0, -3), (-1, 0), (-1, -1), (-1, 1), (-2, 0), (-1, -2), (-1, 2)]),
    ("own", [(-2, -1), (-2, 1)]),
    ("base", CROSS),
    ("before", CROSS + CORNERS),
    ("base", [*CORNERS, (0, -2), (-2, 0), (0, 2), (2, 0)]),
    ("own", [(-2, -2), (-2, 2), (-3, 0), (-1, -3), (-1, 3), (-3, -1), (-3, 1), (-2, -3), (-2, 3)]),
    ("own", [(-3, -2), (-3, 2)]),
]
TAPS = [(source, *place) for source, places in TAP_GROUPS for place in places]
RANGES = [(n, 0) for n in range(1, 8)]
RANGES += [(m * 2**n, n) for n in range(1, 17) for m in (4, 5, 6, 7)]
RANGES += [(2**n, n) for n in range(19, 62)]
TOKENS = [(0, 0)] + [(x, n) for low, n in RANGES for x in (low, -(low + 2**n - 1))]


class Side:
    def __init__(self, data):
        self.bytes = iter(data)
        self.low, self.high, self.code = 0, 2**32 - 1, 0
        self.models = defaultdict(lambda: [0, 0])
        for _ in range(4):
            self.code = self.code * 256 + next(self.bytes, 0)

    def decision(self, model=None):
        counts = [0, 0] if model is None else self.models[model]
        middle = self.low + (self.high - self.low) * (4 * counts[1] + 1) // (4 * sum(counts) + 2)
        found = int(self.code <= middle)
        self.low, self.high = (self.low, middle) if found else (middle + 1, self.high)
        counts[found] += 1
        while self.low >> 24 == self.high >> 24:
            self.low, self.high = self.low * 256 % 2**32, self.high * 256 % 2**32 + 255
            self.code = self.code * 256 % 2**32 + next(self.bytes, 0)
        return found

    def list(self, count):
        found, recent = [], 0
        for _ in range(count):
            least, most, asked, had = 0, 62, max((recent + 8) // 16, 1), 0
            kind = recent // 4 if recent < 16 else min(3 + recent // 16, 7)
            while least != most:
                if self.decision((kind, min(had, 7), least > 0)):
                    least, asked = asked, asked + 1
                else:
                    most, asked = asked - 1, asked - 1
                had += 1
            number = min(least, 1)
            for _ in range(least - 1):
                number = 2 * number + self.decision()
            recent = recent + (16 * least - recent) // 4 if found else 16 * least
            found.append(-number if least and self.decision() else number)
        return np.array(found, np.int64)

    def tables(self):
        """Each context's frequencies."""
        table_of = np.cumsum([0, *(self.list(223) != 0)])
        lengths = self.list(table_of[-1] + 1).cumsum()
        drops = np.zeros((len(lengths), 229), np.int64)
        for parity in 0, 1:
            places = [
                (n, t) for n, size in enumerate(lengths) for t in range(parity, size, 2)[::-1]
            ]
            for place, drop in zip(places, self.list(len(places)), strict=True):
                drops[place] = drop
        frequencies = []
        for roots in drops[:, ::-1].cumsum(1)[:, ::-1]:
            weights = np.minimum(abs(roots), 2**20) ** 2
            room = 32768 - np.count_nonzero(weights)
            own = np.where(weights, 1 + weights * room // max(weights.sum(), 1), 0)
            own[weights.argmax()] += 32768 - own.sum()
            frequencies.append(own)
        return [frequencies[table] for table in table_of]

    def mask(self, count, height, width):
        padded = np.zeros((1 + count, 1 + height, width + 4), int)
        for band in range(1, 1 + count):
            is_repeat = 0
            for y in range(1, 1 + height):
                row, above, before = padded[band, y], padded[band, y - 1], padded[band - 1, y]
                if is_repeat := self.decision(("row", is_repeat)):
                    row[:] = before if band > 1 else above
                    continue
                for x in range(2, 2 + width):
                    row[x] = self.decision(
                        (*row[x - 2 : x], *above[x - 2 : x + 3], *before[x - 1 : x + 2])
                    )
        return padded[1:, 1:, 2:-2] == 1


class Stream:
    def __init__(self, data, tables):
        self.states = deque(np.frombuffer(data[:24], "<u8").tolist())
        self.words, self.tables = iter(np.frombuffer(data[24:], "<u4").tolist()), tables

    def symbol(self, context):
        x, ends = self.states[0], self.tables[context].cumsum()
        token = ends.searchsorted(x % 32768, "right")
        frequency = int(self.tables[context][token])
        self.states[0] = frequency * (x // 32768) + x % 32768 - (int(ends[token]) - frequency)
        lowest, bits = TOKENS[token]
        return lowest + sum(self.take(min(bits - n, 16)) << n for n in range(0, max(bits, 1), 16))

    def take(self, bits):
        x, found = divmod(self.states.popleft(), 2**bits)
        self.states.append(x * 2**32 + next(self.words) if x < 2**31 else x)
        return found

    def row(self, contexts):
        found = []
        for start in range(0, len(contexts), 16):
            group = contexts[start : start + 16].tolist()
            if max(group) >= 24:
                found += [self.symbol(context) for context in group]
            elif self.symbol(200 + max(group)):
                found += [self.symbol(176 + context) for context in group]
            else:
                found += [0] * len(group)
        return found


def total(row):
    sums = sum(np.pad(row, (0, -len(row) % 32)).reshape(-1, 32))
    while len(sums) > 1:
        sums = sums[: len(sums) // 2] + sums[len(sums) // 2 :]
    return float(sums[0])


def moved(a, b, rate):
    return a * (1 - rate) + b * rate


class Contexts:
    """Of one chain. A scalar is a Python float, which NumPy rounds to the type that it meets."""

    def __init__(self, size, kind):
        self.count = self.own_sum = self.recent_sum = self.smooth_sum = 1.0
        self.weights = [weight / 64 for weight in (4, 6, 12, 12, 1 / 2, 1 / 16, 8, 4, 12)]
        self.gains, self.costs = [0.0] * 9, [0.0] * 9
        self.rows = self.updates = self.earlier = self.plane_sum = 0
        self.recent, self.guide, self.smooth, self.sizes, self.threes = np.zeros((5, *size), kind)

    def of_row(self, y, activity, brightness, masked):
        self.level = np.full_like(activity, self.own_sum / self.count)
        if y == 0:
            self.above = self.near = self.far = self.level
        others = [self.recent[y] * (self.own_sum / self.recent_sum)]
        others += [own[y] * (self.own_sum / self.smooth_sum) for own in (self.guide, self.smooth)]
        self.features = [self.level, self.above, self.near, self.far, activity, brightness]
        self.features += others if self.earlier else [self.far] * 3
        self.expected = sum(map(np.multiply, self.features, self.weights), 2**-12)
        bits = self.expected.astype(np.float32).view(np.int32)
        return np.where(masked, 0, ((bits >> 21) - 468).clip(1, 175))

    def learn(self, symbols, masked):
        rows, self.rows = self.rows, self.rows + 1
        if rows * len(symbols) >= 4096 and rows % 7:
            return
        trust = np.where(masked, 0, 1 / (self.expected + 0.5))
        surprise = trust * (np.minimum(abs(symbols), self.expected * 8 + 1) / self.expected)
        gains = costs = 0.0
        for n, feature in enumerate(self.features):
            self.gains[n] += total(feature * surprise)
            self.costs[n] += total(feature * trust)
            gains += self.weights[n] * self.gains[n]
            costs += self.weights[n] * self.costs[n]
        if gains + costs >= 96 + 12 * min(self.updates, 64):
            for n in range(9):
                ratio = (self.gains[n] + 2**-20) / (self.costs[n] + 2**-20)
                ratio = min(max(ratio + 2 * (ratio - (gains + 1) / (costs + 1)), 0.5), 2)
                self.weights[n] = max(self.weights[n] * ratio, 2**-14)
            self.gains, self.costs, self.updates = [0.0] * 9, [0.0] * 9, self.updates + 1

    def record_row(self, y, symbols, masked):
        width, size = len(symbols), np.where(masked, self.level, abs(symbols) + 2**-20)
        padded = np.pad(size, 4, constant_values=self.level[0])
        pair = {n: padded[4 - n :][:width] + padded[4 + n :][:width] for n in (1, 2, 3, 4)}
        three = size + pair[1]
        five = three + pair[2]
        self.sizes[y], self.threes[y], self.above = size, three, (three + size) * 0.25
        self.near = moved(self.near, five * 0.2, 1 / min(y + 1, 2))
        self.far = moved(self.far, (five + pair[3] + pair[4]) * (1 / 9), 1 / min(y + 1, 6))
        kept = min((512 if y else 8) / self.count, 1)
        self.count = self.count * kept + width
        self.own_sum = self.own_sum * kept + total(size)
        self.recent_sum = self.recent_sum * kept + total(self.recent[y])
        self.smooth_sum = self.smooth_sum * kept + total(self.smooth[y])
        self.plane_sum += total(size)

    def record_plane(self):
        mean, self.plane_sum = self.plane_sum / self.sizes.size, 0
        scale, rate = 1 / (mean + 0.125), 1 / min(self.earlier + 1, 12)
        threes = np.pad(self.threes, ((1, 1), (0, 0)), "edge")
        self.recent = (threes[:-2] + threes[1:-1] + threes[2:]) * (scale / 9)
        self.smooth = moved(self.smooth, self.recent, rate)
        self.guide = moved(self.guide, self.sizes * scale, rate)
        self.own_sum = mean * self.count
        self.recent_sum = self.own_sum * scale
        self.smooth_sum = moved(self.smooth_sum, self.recent_sum, rate)
        self.earlier += 1


def dither(places, step):
    bits = places.astype(np.uint32) * np.uint32(0x1E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x05EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0x42B2AE35)
    return np.floor((bits >> 8) / 2**24 * step) - (step - 1) / 2


def residuals_of(stream, contexts, sources, step, stencil, mask, offsets):
    own, (height, width) = sources["own"], mask.shape
    kind, columns = own.dtype.type, np.arange(width)
    weights, active = ((part / 512).astype(kind) for part in (stencil[:44], stencil[45:61]))
    bias, active_bias, knee = (kind(n / 32) for n in (*stencil[[44, 61]], max(stencil[62], 1)))
    above = [n for n, (source, down, _) in enumerate(TAPS) if source == "own" and down]
    for y in range(height):
        t = [
            sources[source][np.clip(y + down, 0, height - 1)].take(columns + across, mode="clip")
            for source, down, across in TAPS
        ]
        weights[0] = (stencil[0] + (0 if y else stencil[above].sum())) / 512
        activity = (abs(t[3] - t[4]) + abs(t[3] - t[5]) + abs(t[3] - t[6])) * (1 / step)
        share = activity / (activity + knee)
        partial = sum(map(np.multiply, t[3:], weights[3:]), bias * step)
        partial += sum(map(np.multiply, t[3:16], active[3:]), active_bias * step) * share
        partial = np.where(mask[y], t[3] * 0.5, (partial + offsets[y]).astype(kind))
        left = [
            np.where(mask[y], 0 if j else 0.5, share * active[j] + weights[j]) for j in range(3)
        ]
        brightness = np.maximum(t[3] + t[11], 0) * (1 / step)
        symbols = np.array(stream.row(contexts.of_row(y, activity, brightness, mask[y]))).astype(
            kind
        )
        t0 = t1 = t2 = t[3][0]
        for x in range(width):
            prediction = partial[x] + left[2][x] * t2 + left[1][x] * t1 + left[0][x] * t0
            t0, t1, t2 = np.rint(prediction) + symbols[x] * step, t0, t1
            own[y, x] = t0
        contexts.learn(symbols, mask[y])
        contexts.record_row(y, symbols, mask[y])
    contexts.record_plane()
    return own


def chain_of(stream, bands, kind, limit):
    """Each band is its step, mixing weights, stencil, mask and dither offsets."""
    size, planes = bands[0][3].shape, []
    contexts, before, mean = Contexts(size, kind), np.zeros(size, kind), np.zeros(size, kind)
    for step, mixing, stencil, mask, offsets in bands:
        base = np.rint(sum(map(np.multiply, [mean, *planes[::-1]], mixing))).clip(-limit, limit)
        sources = {"own": np.zeros(size, kind), "base": base, "before": before}
        before = residuals_of(stream, contexts, sources, float(step), stencil, mask, offsets)
        planes.append(before + base)
        mean = mean + (planes[-1] - mean) * (1 / min(len(planes), 32))
    return planes


def score_image(plane):
    sizes = [plane.shape]
    while sizes[-1] != (1, 1):
        sizes.append(tuple(-(-side // 2) for side in sizes[-1]))
    for size in sizes[-2::-1]:
        level = plane[: size[0], : size[1]]
        level[np.ix_(*(np.r_[0:side:2, 1:side:2] for side in size))] = level.copy()
        gains = [
            np.resize([1.149604398, 1 / 1.149604398] if side > 1 else [1], side) for side in size
        ]
        level *= (1 / np.outer(*gains)).astype(plane.dtype)
        for lines in level.T, level:
            lifts = -0.4435068522, -0.8829110762, 0.05298011854, 1.586134342
            for n, lift in enumerate(lifts if len(lines) > 1 else ()):
                padded = np.pad(lines, ((1, 1), (0, 0)), "reflect")
                lines[n % 2 :: 2] += (padded[:-2] + padded[2:])[n % 2 :: 2] * lift
    return plane


def scanned(data, shape):
    """The (B, h, w) numbers, and the mask or None."""
    bands, height, width = shape
    if width < 32 and height > width:
        numbers, mask = scanned(data, (bands, width, height))
        return numbers.transpose(0, 2, 1), None if mask is None else mask.transpose(0, 2, 1)
    count, flags, chain, reach, stencil_count = (data.varint() for _ in range(5))
    kind, limit = (np.float64, 2.0**46) if flags & 1 else (np.float32, 2.0**22)
    side, nothing = Side(data.take(data.varint())), np.zeros((height, width), bool)
    centres, steps, low_rank = side.list(bands).cumsum(), side.list(bands).cumsum(), kind(0)
    if count:
        is_smooth, exponents = side.list(count), side.list(count).cumsum().clip(-64, 64)
        spectra = side.list(count * bands).reshape(count, bands)
        spectra = (
            np.where(is_smooth[:, None], spectra.cumsum(1), spectra) * 2.0 ** exponents[:, None]
        )
        folded = nothing.reshape(-1, 64) if height == 1 and width % 64 == 0 else nothing
        plain, stream = (1, [kind(0)], np.zeros(63, int), folded, folded), data.take(data.varint())
        planes = chain_of(Stream(stream, side.tables()), [plain] * count, kind, limit)
        planes = np.reshape(planes, (count, height, width))
        low_rank = sum(map(np.multiply.outer, spectra.astype(kind), map(score_image, planes)))
    mixing = np.zeros((1 + reach, bands))
    if bands > 1:
        mixing = side.list(mixing.size).reshape(mixing.shape)
        exponents = side.list(2 * bands).reshape(2, bands).cumsum(1).clip(-64, 64)
        mixing = mixing * 2.0 ** exponents[[int(n != 1) for n in range(1 + reach)]]
    stencil_of = side.list(bands).cumsum()
    stencils = np.r_[np.zeros(63, int), side.list(63 * stencil_count)].reshape(-1, 63)
    tables, mask = side.tables(), side.mask(*shape) if flags & 4 else None
    places = np.arange(bands * height * width).reshape(shape)
    offsets = dither(places, steps[:, None, None]) if flags & 2 else 0 * places
    masks = [nothing] * bands if mask is None else mask
    every = list(
        zip(steps, mixing.T.astype(kind), stencils[stencil_of], masks, offsets, strict=True)
    )
    planes = []
    for first in range(0, bands, chain):
        stream = Stream(data.take(data.varint()), tables)
        planes += chain_of(stream, every[first : first + chain], kind, limit)
    numbers = np.array(planes) + np.rint(low_rank).clip(-limit, limit)
    return numbers.astype(int) + centres[:, None, None], mask
