"""glum's generalized linear models."""

from .sklearn import ScikitLearn

_LINKS = {"LogitLink": "logit", "LogLink": "log"}  # by the name of the link's class


class Glum(ScikitLearn):
    @property
    def is_stock(self) -> bool:
        """Never, since a formula may call any code of the caller's."""
        return False

    def link(self) -> str | None:
        return _LINKS.get(type(getattr(self.model, "link_instance", None)).__name__)


ADAPTER = Glum
