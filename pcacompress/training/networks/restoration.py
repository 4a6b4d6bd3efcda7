"""Training the restoring filter on what the codec really does to the crops."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import block_rows, finishing
from pcacompress.patch.decoder.restoration import CLUES, MARGIN, WINDOW
from pcacompress.patch.models.model import FINE_UNIT
from pcacompress.patch.shapes import BLOCK, Floats
from pcacompress.patch.transform import lapping
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks.descent import Arrays, Weights

FIRST, LATER, HIDDEN = 24, 8, 16
"""Filters on the first plane and on each later one, and the width of the network."""
TOTAL = FIRST + 2 * LATER
BATCH = 1024
_PLANES = (slice(FIRST), slice(FIRST, FIRST + LATER), slice(FIRST + LATER, TOTAL))


def examples(
    strip: Strip, blocks: Floats, count: int, random: np.random.Generator
) -> NDArray[np.float16]:
    """Rows of three windows, the clues, the twelve errors and a weight, in local steps.

    `blocks` are those that the strip was made from.
    """
    model, rows = strip.coefficients.model, block_rows(strip)
    wanted = (
        blocks.reshape(*blocks.shape[:3], BLOCK, BLOCK)
        .swapaxes(2, 3)
        .reshape(3, BLOCK * len(rows), -1)
        .copy()
    )
    if model.lapped:
        for plane in wanted:
            lapping.lap_rows(plane, BLOCK, inverse=True)
            lapping.lap_columns(plane, inverse=True)
    edges = [
        finishing.unlapped(*pair, model.lapped)
        for pair in zip([None, *rows], [*rows, None], strict=True)
    ]
    planes = np.concatenate([planes[:, MARGIN:-MARGIN] for planes, _ in edges], axis=1)
    clues = np.concatenate([clues for _, clues in edges], axis=1)
    errors = wanted - planes[:, :, MARGIN:-MARGIN]
    errors = errors.reshape(3, -1, 2, errors.shape[2] // 2, 2).transpose(1, 3, 0, 2, 4)
    # Look mostly where the errors are, and weight the examples back to their true shares.
    energy = np.square(errors).sum((2, 3, 4)).astype(np.float64) + 1e-6
    odds = np.sqrt(_spread(energy)) + 0.1 * np.sqrt(energy.mean())
    chosen = random.choice(odds.size, count, p=(odds / odds.sum()).ravel())
    top, left = np.divmod(chosen, odds.shape[1])
    padded = np.pad(planes, ((0, 0), (MARGIN, MARGIN), (0, 0)), "edge")
    windows = sliding_window_view(padded, (WINDOW, WINDOW), (1, 2))[:, 2 * top, 2 * left]
    windows = windows - windows.mean((2, 3), keepdims=True)
    steps, *others = clues[:, top // 2, left // 2, None]
    weight = steps**2 * odds.mean() / odds.take(chosen)[:, None] / max(energy.mean(), 0.3)
    columns = (
        windows.swapaxes(0, 1).reshape(count, -1) / steps,
        *others,
        errors[top, left].reshape(count, -1) / steps,
        weight,
    )
    return np.hstack(columns).astype(np.float16)


def _spread(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean over each 8x8, so that the odds say little about one example's own error."""
    rows, columns = values.shape
    means = values.reshape(rows // 8, 8, columns // 8, 8).mean((1, 3))
    return np.asarray(means.repeat(8, 0).repeat(8, 1))


def _gradients(weights: Weights, batch: Floats) -> Weights:
    """The same arithmetic as `restore.corrections`, with examples as rows, and back again."""
    *windows, clues, wanted, weight = np.split(batch, np.cumsum([*[WINDOW**2] * 3, CLUES, 12]), 1)
    filters = weights["first"], weights["later"], weights["later"]
    responses = np.hstack([window @ own for window, own in zip(windows, filters, strict=True)])
    smallness = 1 / (1 + np.abs(responses))
    limited = responses * smallness
    inputs = np.hstack([2 * smallness - 1, clues])
    hidden = np.maximum(learning.forward(weights, "hidden", inputs), 0)
    gates = learning.forward(weights, "gates", hidden)
    gated, output = limited * gates, _output(weights)
    errors = (gated @ output - wanted) * weight

    of_output, of_gated = gated.T @ errors, errors @ output.T
    of_gates = of_gated * limited
    of_hidden = learning.backward(weights, "gates", of_gates) * (hidden > 0)
    of_smallness = 2 * of_hidden @ weights["hidden_weights"][:TOTAL].T
    of_responses = (of_gated * gates - of_smallness * np.sign(responses)) * smallness * smallness
    first, second, third = (
        w.T @ of_responses[:, own] for w, own in zip(windows, _PLANES, strict=True)
    )
    return {
        "first": first,
        "later": second + third,
        "output_first": of_output[_PLANES[0], :4],
        "output_later": of_output[_PLANES[1], 4:8] + of_output[_PLANES[2], 8:],
        **learning.layer_gradients("gates", hidden, of_gates),
        **learning.layer_gradients("hidden", inputs, of_hidden),
    }


def _output(weights: Weights) -> Floats:
    """(TOTAL, 12) in which each plane's filters correct that plane alone."""
    output = np.zeros((TOTAL, 12), np.float32)
    for plane, own in enumerate(_PLANES):
        output[own, 4 * plane : 4 * plane + 4] = weights[
            "output_later" if plane else "output_first"
        ]
    return output


def fit(rows: NDArray[np.float16], steps: int, random: np.random.Generator) -> Arrays:
    weights = {
        "first": learning.matrix(WINDOW**2, FIRST, random),
        "later": learning.matrix(WINDOW**2, LATER, random),
        "output_first": learning.matrix(FIRST, 4, random, 0.05),
        "output_later": learning.matrix(LATER, 4, random, 0.05),
        **learning.dense("hidden", TOTAL + CLUES, HIDDEN, random, 0.6),
        **learning.dense("gates", HIDDEN, TOTAL, random, 0.6),
    }

    def gradients() -> Weights:
        return _gradients(weights, rows[random.integers(len(rows), size=BATCH)].astype(np.float32))

    learning.descend(weights, gradients, steps, 0.005)
    # The decoder feeds in the smallness itself, where training used twice that less one.
    hidden = weights["hidden_weights"]
    bias = weights["hidden_bias"] - hidden[:TOTAL].sum(0)
    arrays = {
        "filters_first": weights["first"],
        "filters_later": weights["later"],
        "hidden": np.vstack([2 * hidden[:TOTAL], hidden[TOTAL:], bias]),
        "gates": np.vstack([weights["gates_weights"], weights["gates_bias"]]),
        "output": _output(weights),
    }
    return {
        f"restore_{key}": learning.fixed(value.T, FINE_UNIT, np.int32)
        for key, value in arrays.items()
    }
