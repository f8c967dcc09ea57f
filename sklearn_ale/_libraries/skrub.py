"""skrub's transformers, of which ``tabular_pipeline`` is made."""

from typing import Any

from .adapter import Adapter

_COLUMN_WISE = {
    "Cleaner",
    "DropCols",
    "SelectCols",
    "SimilarityEncoder",
    "SingleColumnTransformer",  # the base of its encoders of text and dates
    "SquashingScaler",
}
_ENCODERS = {
    "GapEncoder",
    "MinHashEncoder",
    "SimilarityEncoder",
    "StringEncoder",
    "ToCategorical",
}
_HOLDERS = {"ApplyToCols", "TableVectorizer"}


class Skrub(Adapter):
    def parts(self) -> list[Any] | None:
        if not self.is_stock or type(self.model).__name__ not in _HOLDERS:
            return None
        if hasattr(self.model, "transformers_"):  # one for each column
            return list(self.model.transformers_.values())
        return [self.model.transformer_]

    def members(self) -> list[tuple[Any, Any]]:
        if (parts := self.parts()) is None:
            return []
        if hasattr(self.model, "transformers_"):
            return [(part, [name]) for name, part in self.model.transformers_.items()]
        return [(parts[0], self.model.used_inputs_)]

    def is_encoder(self) -> bool:
        return type(self.model).__name__ in _ENCODERS

    def n_columns(self) -> int | None:
        return super().n_columns() or (1 if self.is_encoder() else None)

    def is_column_wise(self) -> bool:
        kinds = {kind.__name__ for kind in type(self.model).__mro__}
        return self.is_stock and bool(kinds & _COLUMN_WISE)


ADAPTER = Skrub
