"""Which pipeline steps make each of their columns from one input column alone."""

from typing import Any

import numpy as np
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

from .._libraries.parsed import Unreadable
from .._model.estimators import library_of, unwrap

_COLUMN_WISE = (
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)


def check_column_wise(step: Any) -> None:
    """Raise ``Unreadable`` unless the step is known to keep columns apart."""
    step = unwrap(step)
    if (parts := _parts(step)) is not None:
        for part in parts:
            check_column_wise(part)
    elif not _is_column_wise(step):
        raise Unreadable(f"the pipeline's {type(step).__name__} may mix columns")


def _parts(step: Any) -> list[Any] | None:
    if type(step) is Pipeline:
        return [part for _, part in step.steps]
    if type(step) is FeatureUnion:
        return [part for _, part in step.transformer_list]
    if type(step) is ColumnTransformer:
        return [part for _, part, _ in step.transformers_]
    return None


def _is_column_wise(step: Any) -> bool:
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None or isinstance(step.func, np.ufunc)
    if isinstance(step, SelectorMixin):
        return library_of(step) == "sklearn"
    return step is None or isinstance(step, str) or type(step) in _COLUMN_WISE
