"""An entropy coder for signed whole numbers in contexts: range asymmetric numeral systems (rANS).

A number is coded as a *token*, which gives its sign and its rough size, and some plain extra bits.
Each context has a fixed table of its tokens' frequencies, which neighbouring contexts may share.

The encoder first lists *events*: a context, a token and up to 16 extra bits, packed in one uint32.
Then it counts them to make the tables, and codes them backwards. Three states take turns, so that
the processor can work on three numbers at once.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.binary import BinaryCoder, Integers
from pcacompress.entropy.fields import Buffer
from pcacompress.errors import damaged
from pcacompress.system.compiler import Scalar, compiled, inlined
from pcacompress.system.instructions import either, high_product, rarely

Words = NDArray[np.uint32]
States = tuple[int, int, int, int]
"""The three states, starting with the one whose turn it is, and the position of the next word."""

CONTEXTS = 224
_PLAIN_BITS = CONTEXTS
"""An event with this in place of its context holds more extra bits for the event before. Its token
is their count."""
_PRECISION, _INDEX_SHIFT, _MOST_BITS = 15, 5, 16
_LOWEST_STATE = 1 << 31
_TOKENS, _USED = 256, 229
_SMALL = 1024
_ROOT_STEP = 1.5
"""Counts are stored as their square roots, rounded to this step. That about balances their cost
against the loss."""
_BITS_PER_FREQUENCY = 4.5
"""About what one entry of a table costs to store."""


def _alphabet() -> tuple[Integers, Integers]:
    """The lowest number of each token, and how many extra bits are added to that. Token 0 is 0,
    the odd ones are positive, and the even ones are their negatives."""
    quarters = [(4 + n << bits, bits) for bits in range(1, _MOST_BITS + 1) for n in range(4)]
    sizes = [*((n, 0) for n in range(1, 8)), *quarters, *((1 << n, n) for n in range(19, 62))]
    signed = [((low, bits), (1 - low - (1 << bits), bits)) for low, bits in sizes]
    lowest, bits = np.zeros((2, _TOKENS), np.int64)
    lowest[1:_USED], bits[1:_USED] = np.reshape(signed, (-1, 2)).T
    return lowest, bits


_LOWEST, _EXTRA_BITS = _alphabet()


def _small_events() -> Words:
    """A lookup table of the events for the numbers from -_SMALL up to _SMALL, in context 0."""
    numbers, order = np.arange(-_SMALL, _SMALL), _LOWEST[:_USED].argsort()
    tokens = order[_LOWEST[order].searchsorted(numbers, "right") - 1]
    return np.asarray(tokens << 16 | numbers - _LOWEST[tokens], np.uint32)


_SMALL_EVENTS = _small_events()


class Tables(NamedTuple):
    """The tables of frequencies, laid out for the compiled decoder."""

    entries: Integers
    """For each context, where its table starts in this array, and then the tables. A token's entry
    is the sum of the frequencies before it, its frequency and its number of extra bits, in 16, 16
    and 8 bits, and then its lowest number. A token of more than 16 extra bits has only the sum."""
    tokens: NDArray[np.uint8]
    """For every 32nd of a table's 2^15 slots, the token that owns it. A table's part begins at four
    times its start in `entries`."""


NO_TABLES = Tables(np.zeros(0, np.int64), np.zeros(0, np.uint8))


@dataclass
class Histograms:
    """The tables of frequencies, in the compact form in which they are stored."""

    opens: Integers
    """(CONTEXTS,) 1 for a context that starts a new table, and 0 for one that shares the table
    before."""
    roots: Integers
    """(tables, 256) numbers whose squares are in proportion to the tokens' frequencies."""

    @classmethod
    def of(cls, events: Words) -> "Histograms":
        counts, opens = np.zeros((CONTEXTS + 1, _TOKENS), np.int32), np.zeros(CONTEXTS, np.int64)
        _count(events, counts, opens)
        return cls(opens, np.rint(np.sqrt(counts[:-1][opens == 1]) / _ROOT_STEP).astype(np.int64))

    @classmethod
    def empty(cls) -> "Histograms":
        return cls(np.zeros(CONTEXTS, np.int64), np.zeros((0, _TOKENS), np.int64))

    def code(self, coder: BinaryCoder) -> None:
        """Write them, or read them in."""
        coder.integers(self.opens[1:])
        self.opens[0] = 1
        lengths = ((self.roots > 0) * np.arange(1, _TOKENS + 1)).max(1)
        if coder.reading:
            self.roots = np.zeros((np.count_nonzero(self.opens), _TOKENS), np.int64)
            lengths = np.zeros(len(self.roots), np.int64)
        coder.integers(lengths, differences=True)
        if lengths.min() < 0 or lengths.max() > _USED:
            raise damaged("a block's table of frequencies is impossible")
        # Each is coded less the next. The two signs of a size are nearly alike, so they go apart.
        drops = self.roots.copy()
        drops[:, :-1] -= self.roots[:, 1:]
        for parity in 0, 1:
            half = drops[:, parity::2][:, ::-1]
            used = np.arange(parity, _TOKENS, 2)[::-1] < lengths[:, None]
            coder.integers(listed := half[used])
            half[used] = listed
        self.roots = drops[:, ::-1].cumsum(1)[:, ::-1]

    def table_of(self) -> Integers:
        """(CONTEXTS,) the number of each context's table."""
        return np.asarray((self.opens != 0).cumsum() - 1)

    def frequencies(self) -> Integers:
        """(tables, 256) frequencies, which add up to 2^15 in each table. A token that occurs has at
        least 1."""
        weights = np.square(np.minimum(np.abs(self.roots), 1 << 20))
        occurs = weights > 0
        room = (1 << _PRECISION) - occurs.sum(1, keepdims=True)
        frequencies = weights * room // np.maximum(weights.sum(1, keepdims=True), 1) + occurs
        frequencies[np.arange(len(frequencies)), weights.argmax(1)] += (
            1 << _PRECISION
        ) - frequencies.sum(1)
        return np.asarray(frequencies)

    def tables(self) -> Tables:
        frequencies = self.frequencies()
        entries = np.zeros((1 + len(frequencies), _TOKENS), np.int64)
        entries[0, :CONTEXTS] = _TOKENS * (self.table_of() + 1)
        tokens = np.zeros(4 * entries.size, np.uint8)
        _fill_tables(frequencies, entries, tokens)
        return Tables(entries.ravel(), tokens)


@compiled
def _fill_tables(frequencies: Integers, entries: Integers, tokens: NDArray[np.uint8]) -> None:
    for table in range(1, len(entries)):
        start = 0
        for token in range(_USED + 1):  # The last entry only marks where the others end.
            end, bits = start + frequencies[table - 1, token], _EXTRA_BITS[token]
            rest = end - start << 16 | bits << 32 | _LOWEST[token] << 40
            entries[table, token] = start | rest if bits <= _MOST_BITS else start
            # These shifts round up.
            for index in range(-(-start >> _INDEX_SHIFT), -(-end >> _INDEX_SHIFT)):
                tokens[np.uint64(4 * _TOKENS * table + index)] = token
            start = end


@inlined
def add_event(events: Words, count: int, context: int, number: Scalar) -> int:
    """List a number after `count` events, and return the new count. It takes one event if its
    magnitude is below 2^19, two below 2^33, and four at most."""
    if -_SMALL <= number < _SMALL:
        events[np.uint64(count)] = context << 24 | _SMALL_EVENTS[np.uint64(number + _SMALL)]
        return count + 1
    token = 1
    for stride in 128, 64, 32, 16, 8, 4, 2:
        if token + stride < _USED and _LOWEST[token + stride] <= abs(number):
            token += stride
    token += int(number < 0)
    head, extra, bits = context << 8 | token, number - _LOWEST[token], _EXTRA_BITS[token]
    while bits > 0:
        events[count] = head << 16 | extra & 0xFFFF
        count, extra, bits = count + 1, extra >> _MOST_BITS, bits - _MOST_BITS
        head = _PLAIN_BITS << 8 | min(bits, _MOST_BITS)
    return count


@compiled
def _count(events: Words, counts: NDArray[np.int32], opens: Integers) -> None:
    """Count the tokens of each context, and merge a context into the table before it if that saves
    bits."""
    for event in events:
        counts[event >> 24, event >> 16 & 255] += 1
    table, opens[0] = 0, 1
    for context in range(1, CONTEXTS):
        old_sum, new_sum, saved = 0, 0, 0.0
        for token in range(_TOKENS):
            old, new = counts[table, token], counts[context, token]
            old_sum, new_sum = old_sum + old, new_sum + new
            if old > 0 and new > 0:
                saved += _BITS_PER_FREQUENCY + _mixing_bits(np.int64(old), np.int64(new))
        if old_sum > 0 and new_sum > 0 and _mixing_bits(old_sum, new_sum) > saved + 8:
            table, opens[context] = context, 1
        else:
            for token in range(_TOKENS):
                counts[table, token] += counts[context, token]


@inlined
def _mixing_bits(first: Scalar, second: Scalar) -> Scalar:
    """The bits that it takes to say which of two sets of these sizes each of their members is
    in."""
    both = first + second
    return first * math.log2(both / first) + second * math.log2(both / second)


class Encoder:
    """Codes events with the tables that were made from them."""

    def __init__(self, histograms: Histograms) -> None:
        frequencies = histograms.frequencies()
        # One more table serves the plain bits: its tokens are certain, and stand for their count.
        frequencies = np.vstack([frequencies, np.zeros(_TOKENS, np.int64)])
        starts = frequencies.cumsum(1) - frequencies
        frequencies[-1, : _MOST_BITS + 1] = 1 << _PRECISION
        tables, tokens = frequencies.nonzero()
        rows = np.zeros(frequencies.shape, np.uint16)
        rows[tables, tokens] = np.arange(len(tokens))
        self._row_of = rows[np.append(histograms.table_of(), -1)].ravel()
        bits = np.where(tables == len(rows) - 1, tokens, _EXTRA_BITS[tokens].clip(0, _MOST_BITS))
        self._rows = _division_rows(frequencies[tables, tokens], starts[tables, tokens], bits)

    def stream(self, events: Words) -> bytes:
        words = np.empty(len(events) + 7, np.uint32)
        return (
            words[_encode(events, self._row_of, self._rows, words) :]
            .astype("<u4", copy=False)
            .tobytes()
        )


def _division_rows(frequencies: Integers, starts: Integers, bits: Integers) -> Integers:
    """Eight numbers for each token, as `_encode` reads them.

    A state is divided by a frequency through multiplying by its reciprocal, rounded up. That is
    exact below 2^63, except that for a frequency of 1 it gives one too few.
    """
    shifts = np.frexp(frequencies - 1)[1].astype(np.int64)
    upper, left = np.divmod(1 << shifts + 31, frequencies)
    reciprocals = (upper << 32) + ((left << 32) + frequencies - 1) // frequencies
    is_one, others = frequencies == 1, (1 << _PRECISION) - frequencies
    rows = np.zeros((len(bits), 8), np.int64)
    rows[:, 0], rows[:, 1] = (frequencies << 63 - _PRECISION - bits) - 1, bits
    rows[:, 2], rows[:, 3] = np.where(is_one, -1, reciprocals), np.maximum(shifts - 1, 0)
    rows[:, 4], rows[:, 5] = others, starts + is_one * others
    return rows.ravel()


@compiled
def _encode(events: Words, row_of: NDArray[np.uint16], rows: Integers, words: Words) -> int:
    """Code the events backwards into the end of `words`, and return the index at which the stream
    starts."""
    state = second = third = _LOWEST_STATE
    first = len(words)
    for index in range(len(events) - 1, -1, -1):
        event = np.int64(events[np.uint64(index)])
        row = 8 * np.int64(row_of[event >> 16])
        highest, bits, reciprocal = rows[row], rows[row + 1], rows[row + 2]
        shift, others, start = rows[row + 3], rows[row + 4], rows[row + 5]
        state, second, third = third, state, second
        is_full = state > highest
        words[np.uint64(first - 1)] = state
        first -= is_full
        state = either(is_full, state >> 32, state) << bits | event & 0xFFFF
        state += (high_product(state, reciprocal) >> shift) * others + start
    for last in third, second, state:
        first -= 2
        words[first], words[first + 1] = last, last >> 32
    return first


def open_stream(data: Buffer, spare: int) -> tuple[Words, Integers]:
    """A stream's words, with this many `spare` ones after them, and the `States` at its start."""
    if len(data) < 24 or len(data) % 4:
        raise damaged("a stream has an impossible length")
    words = np.zeros(len(data) // 4 + spare, np.uint32)
    words[: len(data) // 4] = np.frombuffer(data, "<u4")
    return words, np.array([*np.frombuffer(data[:24], "<i8"), 6], np.int64)


@inlined
def keep_within(words: Words, states: States, spare: int) -> States:
    """Stop a damaged stream from running past its end: leave `spare` words to read. A number takes
    at most four."""
    return states[0], states[1], states[2], min(states[3], len(words) - spare)


@inlined
def read_number(words: Words, tables: Tables, context: int, states: States) -> tuple[int, States]:
    """Read one number in a context. The caller makes sure that there are words left; see
    `keep_within`."""
    table, slot = tables.entries[np.uint64(context)], states[0] & (1 << _PRECISION) - 1
    place = table + tables.tokens[np.uint64(4 * table + (slot >> _INDEX_SHIFT))]
    entry = tables.entries[np.uint64(place)]
    offset, frequency, bits = slot - (entry & 0xFFFF), entry >> 16 & 0xFFFF, entry >> 32 & 255
    if rarely(offset >= frequency):
        return _read_rare_number(words, tables.entries, table, place, states)
    extra, states = _take_bits(words, frequency * (states[0] >> _PRECISION) + offset, bits, states)
    return (entry >> 40) + extra, states


@inlined
def _read_rare_number(
    words: Words, entries: Integers, table: int, place: int, states: States
) -> tuple[int, States]:
    """The slow case of `read_number`: the token lies after `place`, or has more than 16 extra
    bits."""
    slot = states[0] & (1 << _PRECISION) - 1
    while slot >= entries[place + 1] & 0xFFFF:
        place += 1
    start, end = entries[place] & 0xFFFF, entries[place + 1] & 0xFFFF
    state = (end - start) * (states[0] >> _PRECISION) + slot - start
    number, bits = _LOWEST[place - table], _EXTRA_BITS[place - table]
    done = 0
    while True:  # The compiler would unroll a `for`, and crowd the usual case out of its registers.
        extra, states = _take_bits(words, state, min(bits - done, _MOST_BITS), states)
        number, state, done = number + (extra << done), states[0], done + _MOST_BITS
        if done >= bits:
            return number, states


@inlined
def _take_bits(words: Words, state: int, bits: int, states: States) -> tuple[int, States]:
    """Take some extra bits from the first state, refill that state from the words, and move it to
    the back."""
    _, second, third, position = states
    left = state >> bits
    is_low = left < _LOWEST_STATE
    filled = either(is_low, left << 32 | words[np.uint64(position)], left)
    return state & (1 << bits) - 1, (second, third, filled, position + is_low)
