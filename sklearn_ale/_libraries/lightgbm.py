"""LightGBM's estimators and its ``Booster``."""

import copy
import re
from typing import Any

from .._data.devices import on_host
from . import lightgbm_trees
from .adapter import Adapter
from .parsed import LINKS, ParsedEnsemble, Unreadable

_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")


class LightGBM(Adapter):
    ignores_names = True

    @property
    def is_booster(self) -> bool:
        """Whether the model is a bare ``Booster``, rather than an estimator."""
        return hasattr(self.model, "model_to_string")

    @property
    def booster(self) -> Any:
        return self.model if self.is_booster else self.model.booster_

    def column_names(self) -> list[Any] | None:
        names = self.booster.feature_name()
        is_array = all(re.fullmatch(r"Column_\d+", name) for name in names)
        return None if is_array else names

    def n_columns(self) -> int | None:
        return self.booster.num_feature()

    def categorical_columns(self) -> list[Any]:
        # A numeric column is saved as "[low:high]", and an unused one as "none".
        text = self.booster.model_to_string(num_iteration=1)
        infos = re.findall(r"^feature_infos=(.*)", text, re.MULTILINE)[0].split()
        return [i for i, info in enumerate(infos) if info[0] not in "[n"]

    def response_methods(self) -> list[str]:
        """Return the methods to explain: the default, and the margin's.

        A classifier whose objective gives no probabilities has only the margin's.
        """
        if self.overrides_prediction:
            return super().response_methods()
        if self.estimator_type() != "classifier":
            return ["predict", "decision_function"]
        # Under any other objective, predict_proba returns raw scores.
        has_probabilities = self._objective() in _PROBABILITIES
        return ["predict_proba"] * has_probabilities + ["decision_function"]

    def gives_probabilities(self, method: str) -> bool:
        if method == "predict" and self.is_booster:
            return self._objective() in _PROBABILITIES
        return super().gives_probabilities(method)

    def link(self) -> str | None:
        return LINKS.get(lightgbm_trees.INVERSE_LINKS.get(self._objective()))

    def _objective(self) -> str:
        """Return the objective's name as the booster saves it, or "custom"."""
        text = self.booster.model_to_string(num_iteration=1)
        found = re.search(r"^objective=(\w+)", text, re.MULTILINE)
        return found[1] if found else "custom"

    def is_multilabel(self) -> bool | None:
        return False

    def predict(self, method: str, X: Any) -> Any:
        X = on_host(X)  # or a Booster would turn a tensor into a sparse matrix
        if method == "decision_function" and not hasattr(self.model, method):
            return self.model.predict(X, raw_score=True)
        return super().predict(method, X)

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it asks for more threads, a copy with a cap."""
        if not hasattr(self.model, "_Booster"):  # a Booster keeps to OpenMP's limit
            return self.model
        if not (caps := self.thread_caps(n_threads)):
            return self.model
        # The booster is shared, since a deep copy of it forgets its best iteration.
        shared = {id(self.model._Booster): self.model._Booster}
        return copy.deepcopy(self.model, shared).set_params(**caps)

    def read_trees(self) -> ParsedEnsemble | None:
        options = {} if self.is_booster else self.model.get_params()
        if options.get("pred_early_stop"):  # the constructor's options reach predict
            raise Unreadable("with pred_early_stop, each row has its own last tree")
        return lightgbm_trees.read(self.booster, is_wrapped=not self.is_booster)


ADAPTER = LightGBM
