"""The fitted results of statsmodels."""

from .adapter import Adapter

# Both are by the name of a class: a family's link, and a model that has no family.
_LINKS = {"Logit": "logit", "Log": "log"}
_MODELS = {"Logit": "logit", "Poisson": "log", "NegativeBinomial": "log"}


class StatsModels(Adapter):
    @property
    def is_stock(self) -> bool:
        """Never, since a formula may call any code of the caller's."""
        return False

    def link(self) -> str | None:
        specified = getattr(self.model, "model", None)
        if (family := getattr(specified, "family", None)) is None:
            return _MODELS.get(type(specified).__name__)
        return _LINKS.get(type(family.link).__name__)


ADAPTER = StatsModels
