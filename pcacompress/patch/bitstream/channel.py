"""The interface that lets one piece of code both write and read a part of the syntax.

That code *exchanges* symbols with a channel. A writing channel stores the symbols and hands them
back. A reading channel ignores the symbols that it is given, and hands out the next stored ones.
Either way the code carries on with the true symbols, so the two directions cannot drift apart.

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
"""The number of contexts for flags. They come first, from the most certain to the least."""
FLAGS_PER_NAT = 4
"""How many flag contexts there are for each unit of a flag's logit."""
DELTA_CONTEXT = FLAGS + 2 * SCALES
"""The context of step deltas. Between the flags and this come the magnitudes' contexts: one for
each scale in even trellis states, and then one for each scale in odd states."""
MODE_CONTEXTS = DELTA_CONTEXT + 1
"""The first of twenty contexts for the modes of block vectors. Two unused ones follow them."""
SOURCE_CONTEXTS = MODE_CONTEXTS + 22
"""The first of two contexts, for the row and the column of a block copy's source. A palette layer
uses them for its exceptions."""
CONTEXTS = SOURCE_CONTEXTS + 2


class Channel(Protocol):
    """A writer or a reader of symbols. Training also has channels that only count them."""

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        """Write or read (n,) symbols of 0 or more, each in its own context."""

    def exchange_bits(self, bits: Mask) -> Mask:
        """Write or read (n,) bits, which are stored without entropy coding."""


def exchange_flags(channel: Channel, logits: Floats, flags: Mask) -> Mask:
    """Write or read (n,) flags.

    The symbol says whether a flag differs from what its logit predicts.
    """
    certainty = np.minimum(np.abs(logits) * np.float32(FLAGS_PER_NAT / OUTPUT_UNIT), FLAGS - 1)
    contexts = FLAGS - 1 - certainty.astype(np.uint8)
    likely = logits > 0
    is_surprise = channel.exchange(contexts, (flags ^ likely).astype(np.int32)) != 0
    return np.asarray(is_surprise ^ likely)
