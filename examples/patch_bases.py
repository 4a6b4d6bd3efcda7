"""Draw the first components of the patch codec's trained bases.

Usage: python examples/patch_bases.py [OUTPUT]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from pcacompress.patch.encoder.costs import basis_bits
from pcacompress.patch.models import shipped_models
from pcacompress.patch.transform.bases import expand
from pcacompress.patch.transform.squares import from_spectra

SHOWN, COMPONENTS = 32, 4


def components(bases, basis, size):
    """Draw each component by decoding a patch whose only coefficient is a 1 in its position."""
    # Position 0 is the mean, so the components start at position 1.
    coefficients = np.eye(COMPONENTS, size * size, 1, np.float32)
    expand(coefficients, bases, basis)
    return from_spectra(coefficients, size).reshape(-1, size, size)


model = shipped_models().newest("perceptual")
figure = Figure(figsize=(11, 5.4), layout="constrained")
for axes, size in zip(figure.subplots(3), (8, 16, 32), strict=True):
    bases = model.bases[size]
    commonest = sorted(np.argsort(basis_bits(size, model))[:SHOWN])
    columns = [components(bases, basis, size) for basis in commonest]
    gap = (0, 0), (0, size // 8), (0, size // 8)
    sheet = np.hstack(
        [np.vstack(np.pad(column, gap, constant_values=np.nan)) for column in columns]
    )
    axes.imshow(sheet, cmap="gray", vmin=-2.5 / size, vmax=2.5 / size, interpolation="nearest")
    axes.set_title(f"{size}x{size}: the {SHOWN} most used of {len(bases)} bases", loc="left")
    axes.set_axis_off()
output = sys.argv[1] if len(sys.argv) > 1 else "bases.png"
figure.savefig(output, dpi=110)
print(f"wrote {output}")
