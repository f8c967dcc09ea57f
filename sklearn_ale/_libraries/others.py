"""The libraries of which little needs to be known."""

from collections.abc import Callable
from typing import Any

from .adapter import Adapter
from .sklearn import ScikitLearn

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
    """skrub's transformers, of which ``tabular_pipeline`` is made."""

    def parts(self) -> list[Any] | None:
        is_holder = self.is_stock and type(self.model).__name__ in _HOLDERS
        return [part for part, _ in self.members()] if is_holder else None

    def members(self) -> list[tuple[Any, Any]]:
        if type(self.model).__name__ not in _HOLDERS:
            return []
        if hasattr(self.model, "transformers_"):  # one for each column
            return [(part, [name]) for name, part in self.model.transformers_.items()]
        return [(self.model.transformer_, self.model.used_inputs_)]

    def is_encoder(self) -> bool:
        return type(self.model).__name__ in _ENCODERS

    def n_columns(self) -> int | None:
        return super().n_columns() or (1 if self.is_encoder() else None)

    def is_column_wise(self) -> bool:
        return self.is_stock and self.is_a(*_COLUMN_WISE)


class CategoryEncoders(Adapter):
    """The encoders of category_encoders."""

    def is_encoder(self) -> bool:
        return hasattr(self.model, "cols")

    def categorical_columns(self) -> list[Any]:
        columns = list(getattr(self.model, "cols", None) or ())
        names = self.column_names() or columns  # a frame's labels may be integers
        return [c if isinstance(c, str) else names.index(c) for c in columns]

    def known_levels(self, rows: Callable[[], Any]) -> dict[int, Any]:
        # Most encoders number the levels first, with an OrdinalEncoder of their own.
        ordinal = getattr(self.model, "ordinal_encoder", self.model)
        listed, names = getattr(ordinal, "mapping", None), self.column_names()
        if not (isinstance(listed, list) and names):
            return {}
        return {names.index(own["col"]): list(own["mapping"].keys()) for own in listed}

    def is_column_wise(self) -> bool:
        # HashingEncoder adds up the hashes of all of its columns.
        is_joint = bool(getattr(self.model, "composite_cols", None))
        mixes = is_joint or self.is_a("HashingEncoder")
        return self.is_stock and self.is_encoder() and not mixes


# Both are by the name of a class: a family's link, and a model that has no family.
_LINKS = {"Logit": "logit", "Log": "log"}
_MODELS = {"Logit": "logit", "Poisson": "log", "NegativeBinomial": "log"}


class StatsModels(Adapter):
    """The fitted results of statsmodels."""

    is_stock = False  # since a formula may call any code of the caller's

    def link(self) -> str | None:
        specified = getattr(self.model, "model", None)
        if (family := getattr(specified, "family", None)) is None:
            return _MODELS.get(type(specified).__name__)
        return _LINKS.get(type(family.link).__name__)


class Glum(ScikitLearn):
    """glum's generalized linear models."""

    is_stock = False  # since a formula may call any code of the caller's

    def link(self) -> str | None:
        kind = type(getattr(self.model, "link_instance", None))
        return _LINKS.get(kind.__name__.removesuffix("Link"))


class ImbalancedLearn(ScikitLearn):
    """imbalanced-learn. Its forests and bagged trees predict as scikit-learn's do."""

    def steps(self) -> list[Any] | None:
        if (steps := super().steps()) is None:
            return None
        # A sampler acts only while fitting.
        return [s for s in steps[:-1] if not hasattr(s, "fit_resample")] + steps[-1:]
