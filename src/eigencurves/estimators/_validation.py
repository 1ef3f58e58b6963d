"""Arrays, frames and `Curves` become validated forms, by scikit-learn's conventions."""

from dataclasses import dataclass, replace
from operator import length_hint
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from eigencurves._sources.dask_arrays import is_dask, with_known_size
from eigencurves.base import Array
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.forms import Form, Gridded
from eigencurves.inputs.points import listing, points_and_dated, points_from_labels


@dataclass(frozen=True, eq=False)
class Layout:
    """How the curves were passed to an estimator, the `owner`, and so how later ones are read.

    `labels` are a frame's columns, which are `named` if they were all strings. `n_features` is the
    number of columns of an array or a frame.
    """

    owner: str
    dated: bool = False
    labels: list[str] | None = None
    named: bool = False
    n_features: int | None = None

    def publish(self, estimator: Any) -> None:
        """Set or clear the two attributes by which scikit-learn knows the input."""
        for stale in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(stale, None)
        if self.n_features is not None:
            estimator.n_features_in_ = self.n_features
        if self.named:
            estimator.feature_names_in_ = np.array(self.labels, dtype=object)

    def form(self, X: Any, column_points: Array) -> Form:
        """Curves for the fitted estimator: an array by position, a frame by label."""
        form = with_known_size(self.lazy_form(X, column_points))
        if len(form) == 0:
            raise ValueError("There are no curves. Pass at least 1.")
        return form

    def lazy_form(self, X: Any, column_points: Array) -> Form:
        """`form` without counting the curves, which could compute a Dask array."""
        if isinstance(X, Curves):
            return X.form
        frame = as_frame(X)
        if frame is not None and self.labels is not None:
            return _match_labels(frame, self.labels, column_points)
        values = as_matrix(X)
        if frame is not None and self.n_features is None:
            labelled = points_from_labels(frame.columns)
            if labelled is not None:
                return Gridded(labelled, values, _row_labels(frame))
        if values.shape[1] != len(column_points):
            raise ValueError(
                f"X has {values.shape[1]} features, but {self.owner} is expecting "
                f"{len(column_points)} features as input. For curves on other points, pass Curves."
            )
        return Gridded(column_points, values, _row_labels(frame))


def training_form(estimator: Any, X: Any, points: Any) -> tuple[Form, Layout]:
    """The curves for an `estimator` to fit, and their layout, which is published on it."""
    form, layout = _read(Layout(type(estimator).__name__), X, points)
    layout.publish(estimator)
    return form, layout


def _read(layout: Layout, X: Any, points: Any) -> tuple[Form, Layout]:
    if isinstance(X, Curves):
        if points is not None:
            raise ValueError("Curves carry their own points. Leave `points` out.")
        if len(X) == 0:
            raise ValueError("There are no curves. Fit at least 2.")
        return X.form, replace(layout, dated=X.dated)
    frame = as_frame(X)
    labelled = None if frame is None or points is not None else points_from_labels(frame.columns)
    values = as_matrix(X)
    if frame is not None:
        named = all(isinstance(label, str) for label in frame.columns)
        layout = replace(layout, labels=[str(label) for label in frame.columns], named=named)
    if frame is not None and labelled is not None:
        where, dated = labelled, points_and_dated(frame.columns[:1])[1]
    else:
        where, dated = points_and_dated(np.arange(values.shape[1]) if points is None else points)
    if len(where) != values.shape[1]:
        raise ValueError(
            f"`points` has {len(where)} entries but the curves have {values.shape[1]} columns. "
            "Give one point a column, with one curve a row."
        )
    form = with_known_size(Gridded(where, values, _row_labels(frame)))
    return form, replace(layout, dated=dated, n_features=len(where))


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """`X` through narwhals, if it is a data frame."""
    if isinstance(X, np.ndarray) or not nw.dependencies.is_into_dataframe(X):
        return None
    if nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        raise ValueError(
            f"The frame has several columns labelled {listing(X.columns[X.columns.duplicated()])}. "
            "For repeated points, pass its values with `points=`."
        )
    return nw.from_native(X, eager_only=True)


def as_matrix(X: Any) -> NDArray[Any]:
    """A real matrix, without a copy wherever there is one already. NaN and infinity pass."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.float64), np.nan)
    plain = type(X) in (np.ndarray, np.memmap) or is_dask(X)
    if plain and X.ndim == 2 and X.dtype.kind in "fiu" and 0 not in X.shape:
        return X
    frame = as_frame(X)
    if frame is not None:
        if nw.dependencies.is_pandas_dataframe(X) and all(
            isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(X.dtypes)
        ):
            return as_matrix(X.to_numpy())
        if other := [name for name, dtype in frame.schema.items() if not _holds_numbers(dtype)]:
            raise ValueError(
                f"The columns {listing(other)} do not hold numbers. Convert them or drop them."
            )
        if nw.dependencies.is_pandas_dataframe(X) and nw.Object in frame.schema.dtypes():
            # Among objects, pandas' own mark for a missing value is not taken for NaN.
            X = np.where(X.isna(), np.nan, X)
    elif getattr(X, "ndim", None) == 3:
        raise ValueError(
            f"X has shape {X.shape}, but needs one curve a row. For an array of shape (curves, "
            "points, variables), use MultivariateFPCA."
        )
    elif isinstance(X, list | tuple) and len({length_hint(row) for row in X}) > 1:
        raise ValueError(
            "The curves differ in length. Give each its points with Curves.from_lists(points, "
            "values), or put NaN in the gaps."
        )
    return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)


def _holds_numbers(dtype: Any) -> bool:
    # An empty column has no type of its own, and pandas keeps some numbers as objects.
    return dtype.is_numeric() or dtype in (nw.Unknown, nw.Object, nw.Boolean)


def _match_labels(frame: nw.DataFrame[Any], fitted: list[str], column_points: Array) -> Gridded:
    labels = [str(label) for label in frame.columns]
    if labels == fitted:
        return Gridded(column_points, as_matrix(frame.to_native()), _row_labels(frame))
    point_of = dict(zip(fitted, column_points, strict=True))
    if set(labels) == set(fitted):
        where = np.array([point_of[label] for label in labels])
        return Gridded(where, as_matrix(frame.to_native()), _row_labels(frame))
    own = points_from_labels(fitted)
    if own is not None and np.array_equal(own, column_points):
        # Labels that are points may be spelt another way, such as 1 and "1.0".
        labelled = points_from_labels(frame.columns)
        if labelled is not None and np.array_equal(np.sort(labelled), np.sort(column_points)):
            return Gridded(labelled, as_matrix(frame.to_native()), _row_labels(frame))
    present = set(labels)
    missing = [label for label in fitted if label not in present]
    unseen = [label for label in labels if label not in point_of]
    faults = [
        f"{how} {listing(names)}" for how, names in [("lacks", missing), ("adds", unseen)] if names
    ]
    raise ValueError(
        f"The frame's columns differ from the fitted ones: it {' and '.join(faults)}. "
        "Use NaN for what was not measured, or pass Curves for curves on other points."
    )


def _row_labels(frame: nw.DataFrame[Any] | None) -> NDArray[Any] | None:
    index = None if frame is None else nw.maybe_get_index(frame)
    return None if index is None else index.to_numpy()
