"""The encoders of category_encoders."""

from typing import Any

from .adapter import Adapter

# Not HashingEncoder, which adds up the hashes of all of its columns.
_COLUMN_WISE = {
    "BackwardDifferenceEncoder",
    "BaseNEncoder",
    "BinaryEncoder",
    "CatBoostEncoder",
    "CountEncoder",
    "GLMMEncoder",
    "GrayEncoder",
    "HelmertEncoder",
    "JamesSteinEncoder",
    "LeaveOneOutEncoder",
    "MEstimateEncoder",
    "OneHotEncoder",
    "OrdinalEncoder",
    "PolynomialEncoder",
    "QuantileEncoder",
    "RankHotEncoder",
    "SumEncoder",
    "SummaryEncoder",
    "TargetEncoder",
    "WOEEncoder",
}


class CategoryEncoders(Adapter):
    def is_encoder(self) -> bool:
        return hasattr(self.model, "cols")

    def categorical_columns(self) -> list[Any]:
        columns = list(getattr(self.model, "cols", None) or ())
        names = self.column_names() or columns  # a frame's labels may be integers
        return [c if isinstance(c, str) else names.index(c) for c in columns]

    def is_column_wise(self) -> bool:
        return (
            self.is_stock
            and type(self.model).__name__ in _COLUMN_WISE
            and not getattr(self.model, "composite_cols", None)
        )


ADAPTER = CategoryEncoders
