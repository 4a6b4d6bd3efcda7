"""Coding each block's step delta, as its difference from the one before."""

import numpy as np

from pcacompress.entropy.fields import unzigzag, zigzag
from pcacompress.errors import damaged
from pcacompress.patch.bitstream.channel import DELTA_CONTEXT, Channel
from pcacompress.patch.shapes import Indices
from pcacompress.patch.transform.steps import LARGEST_DELTA


def exchange_step_deltas(channel: Channel, step_deltas: Indices) -> None:
    """Write (blocks,) `step_deltas`, or read them in place."""
    contexts = np.full(len(step_deltas), DELTA_CONTEXT, np.uint8)
    changes = channel.exchange(contexts, zigzag(np.diff(step_deltas, prepend=0)).astype(np.int32))
    step_deltas[:] = np.cumsum(unzigzag(changes), dtype=np.intp)
    if np.abs(step_deltas).max() > LARGEST_DELTA:
        raise damaged("a step is out of range")
