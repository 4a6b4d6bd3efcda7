"""A base class that makes `PCA` a scikit-learn transformer, without importing scikit-learn."""

import inspect
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcacompress.errors import DataError, NotFittedError, OptionError
from pcacompress.pca.checks import as_matrix, check_finite, column_names
from pcacompress.settings.options import check_choice

Container = Literal["default", "pandas", "polars"]


class _UnfittedError(NotFittedError, ValueError, AttributeError):
    """It has the base classes of scikit-learn's own error, so that the same handlers catch it."""


class Transformer:
    """Handles a transformer's parameters, tags and column names.

    As scikit-learn requires, a subclass's `__init__` only stores its arguments.
    """

    n_components_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]  # only after a fit to a data frame

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor. The next `fit` checks their values."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known):
            raise OptionError(f"there is no parameter {unknown[0]!r}, only {', '.join(known)}")
        vars(self).update(params)
        return self

    def set_output(self, *, transform: Container | None = None) -> Self:
        """Choose what `transform` returns: "pandas", "polars", or "default" for an array."""
        if transform is not None:
            check_choice("transform", transform, Container)
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def get_feature_names_out(
        self, input_features: Sequence[str] | None = None
    ) -> NDArray[np.object_]:
        """The names of the scores' columns: pca0, pca1 and so on."""
        self._check_fitted()
        if input_features is not None:
            self._check_columns(len(input_features), input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self.n_components_)], object)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")  # only scikit-learn calls this
        return utils.Tags(
            estimator_type=None,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(preserves_dtype=["float64", "float32"]),
        )

    def _remember_columns(self, data: ArrayLike, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(data)) is not None:
            self.feature_names_in_ = names

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_components_"):
            raise _UnfittedError("this PCA has no components yet: call fit first")

    def _like_fitted(self, data: ArrayLike) -> NDArray[Any]:
        """Convert data to a matrix, and check that it is finite and has the fitted columns."""
        self._check_fitted()
        matrix = as_matrix(data)
        self._check_columns(matrix.shape[1], column_names(data))
        check_finite(matrix)
        return matrix

    def _check_columns(self, count: int, names: Sequence[str] | NDArray[Any] | None) -> None:
        if count != self.n_features_in_:
            raise DataError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if names is not None and list(names) != list(getattr(self, "feature_names_in_", names)):
            raise DataError("the columns must have the names, and the order, that they had in fit")

    def _contained(self, scores: NDArray[Any], data: ArrayLike) -> Any:
        """Put the scores in the container that `set_output`, or else scikit-learn, asks for."""
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        if kind is None and get_config:
            kind = get_config()["transform_output"]
        if kind in (None, "default"):
            return scores
        data_frame = import_module(kind).DataFrame
        names = list(self.get_feature_names_out())
        if kind == "polars":
            return data_frame(scores, schema=names, orient="row")
        return data_frame(
            scores, index=data.index if isinstance(data, data_frame) else None, columns=names
        )
