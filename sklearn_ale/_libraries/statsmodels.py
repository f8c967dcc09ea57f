"""The fitted results of statsmodels."""

from .adapter import Adapter

# By the name of a link's class, or of a model's that has no choice of link.
_LINKS = {"Logit": "logit", "Log": "log", "Poisson": "log", "NegativeBinomial": "log"}


class StatsModels(Adapter):
    @property
    def is_stock(self) -> bool:
        """Never, since a formula may call any code of the caller's."""
        return False

    def link(self) -> str | None:
        specified = getattr(self.model, "model", None)
        family = getattr(specified, "family", None)
        return _LINKS.get(type(getattr(family, "link", specified)).__name__)


ADAPTER = StatsModels
