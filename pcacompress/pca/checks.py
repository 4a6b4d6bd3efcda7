"""Check the data that is given to `PCA`.

Some messages are worded as scikit-learn's are, because its estimator checks look for those words.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcacompress.errors import DataError


class _NotNumbersError(DataError, TypeError):
    """A matrix of objects, not all of which are numbers."""


def as_matrix(data: ArrayLike) -> NDArray[Any]:
    """Convert data to a 2-D array of real numbers. An array that is one already is not copied."""
    if hasattr(data, "nnz"):
        raise DataError("sparse data is not supported: convert it with toarray()")
    try:
        array: NDArray[Any] = np.asarray(data)
    except ValueError as error:
        raise DataError("expected a matrix, but its rows differ in length") from error
    if array.dtype == object:  # as from a data frame with columns of several types
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise _NotNumbersError(f"expected a matrix of real numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        hint = ". Complex data not supported" if array.dtype.kind == "c" else ""
        raise DataError(f"expected a matrix of real numbers, got {array.dtype}{hint}")
    if array.ndim != 2:
        raise DataError(
            f"expected a matrix, got shape {array.shape}. Reshape your data to one sample per row"
        )
    if not array.size:
        missing = "feature" if len(array) else "sample"
        raise DataError(
            f"the data has 0 {missing}(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return array


def check_finite(values: ArrayLike) -> None:
    if not np.isfinite(values).all():
        raise DataError("the data holds NaN or infinite values")


def column_names(data: object) -> NDArray[np.object_] | None:
    """The column names of a data frame, or None unless it has names and all are strings."""
    names = list(getattr(data, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None
