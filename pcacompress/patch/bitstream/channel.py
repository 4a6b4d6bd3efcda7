"""The channel, through which one piece of code both writes and reads a part of the syntax.

That code *exchanges* symbols. A writer takes them in and hands them back; a reader ignores those
that it is given and hands out the next ones. Either way the code goes on with the true symbols, so
the two directions cannot drift apart.

Each symbol comes with a *context*: a number that says what it is and how large it is likely to be.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.contexts import SCALES
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import Bytes, Floats, Mask

Symbols = NDArray[np.int32]

FLAGS = 31
"""The first contexts are for flags, from the most certain to the least."""
FLAGS_PER_NAT = 4
DELTA_CONTEXT = FLAGS + 2 * SCALES
"""Before this come magnitudes by their scale: in even trellis states, then in odd ones."""
MODE_CONTEXTS = DELTA_CONTEXT + 1
"""The first of twenty for the modes of block vectors. Two unused ones follow them."""
SOURCE_CONTEXTS = MODE_CONTEXTS + 22
"""The first of two, for the row and the column of a block copy's source. A palette layer has them
for its exceptions."""
CONTEXTS = SOURCE_CONTEXTS + 2


class Channel(Protocol):
    """A writer, a reader, or something that only counts."""

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        """(n,) symbols of 0 or more, each in its own context."""

    def exchange_bits(self, bits: Mask) -> Mask:
        """(n,) bits that are stored raw."""


def exchange_flags(channel: Channel, logits: Floats, flags: Mask) -> Mask:
    """Code whether each flag differs from the more likely value, given its logit."""
    certainty = np.minimum(np.abs(logits) * np.float32(FLAGS_PER_NAT / OUTPUT_UNIT), FLAGS - 1)
    contexts, likely = FLAGS - 1 - certainty.astype(np.uint8), logits > 0
    return np.asarray((channel.exchange(contexts, (flags ^ likely).astype(np.int32)) != 0) ^ likely)
