"""The encoders of category_encoders."""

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
    def is_column_wise(self) -> bool:
        return (
            self.is_stock
            and type(self.model).__name__ in _COLUMN_WISE
            and not getattr(self.model, "composite_cols", None)
        )


ADAPTER = CategoryEncoders
