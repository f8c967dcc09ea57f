"""CatBoost's estimators."""

import re
from functools import wraps
from typing import Any

import numpy as np

from . import catboost_trees
from .adapter import Adapter
from .parsed import LINKS, ParsedEnsemble

_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")


class CatBoost(Adapter):
    def column_names(self) -> list[Any] | None:
        names = self.model.feature_names_
        return None if names == [str(i) for i in range(len(names))] else names

    def categorical_columns(self) -> list[Any]:
        positions, names = self.model.get_cat_feature_indices(), self.column_names()
        return [names[i] for i in positions] if names else positions

    def declared_type(self) -> str | None:
        # Only CatBoostClassifier predicts labels. Older versions have no tags.
        return "classifier" if hasattr(self.model, "predict_proba") else "regressor"

    def response_methods(self) -> list[str]:
        methods = super().response_methods()
        return methods if self.overrides_prediction else [*methods, "decision_function"]

    def _loss(self) -> str:
        """Return the name of the loss without its options, such as "Quantile"."""
        return str(self.model.get_all_params().get("loss_function")).partition(":")[0]

    def _applied_loss(self) -> str | None:
        """Return the loss whose inverse link the model's predictions go through.

        It is None for the plain CatBoost class and the ranker, which predict raw scores
        under any loss.
        """
        is_applied = self._is_a("CatBoostRegressor") or self._is_a("CatBoostClassifier")
        return self._loss() if is_applied else None

    def link(self) -> str | None:
        return LINKS.get(catboost_trees.INVERSE_LINKS.get(self._applied_loss()))

    def output_names(self) -> list[Any] | None:
        loss = str(self.model.get_all_params().get("loss_function"))
        if found := re.match(r"MultiQuantile:(?:.*;)?alpha=([^;]+)", loss):
            return [float(alpha) for alpha in found[1].split(",")]
        return None

    def is_multilabel(self) -> bool | None:
        return self._loss() in _MULTILABEL

    def predict(self, method: str, X: Any) -> Any:
        if method != "decision_function" or hasattr(self.model, method):
            return super().predict(method, X)
        if self._is_a("CatBoostRanker"):  # whose prediction is its raw score
            return self.model.predict(X)
        return self.model.predict(X, prediction_type="RawFormulaVal")

    def _is_a(self, name: str) -> bool:
        """Tell whether the model is an instance of the CatBoost class of that name."""
        return any(kind.__name__ == name for kind in type(self.model).__mro__)

    def cloneable(self) -> Any:
        options = {n: _uncopied(v) for n, v in self.model.get_params().items()}
        kind = type(self.model)
        return kind(options) if kind.__name__ == "CatBoost" else kind(**options)

    def open_seed(self) -> str | None:
        options = self.model.get_params()  # which holds only those that were set
        is_set = any(
            options.get(n) is not None for n in ("random_seed", "random_state")
        )
        return None if is_set else "random_seed"

    def thread_caps(self, n_threads: int) -> dict[str, int]:
        own = self.model.get_params().get("thread_count") or 0
        caps = {} if 0 < own <= n_threads else {"thread_count": n_threads}
        # Workers would race to make one folder of logs, and then write over them.
        return caps | {"allow_writing_files": False}

    def with_threads(self, n_threads: int) -> Any:
        return (
            self.model if self.overrides_prediction else _capped(self.model, n_threads)
        )

    def read_trees(self) -> ParsedEnsemble | None:
        return catboost_trees.read(self.model, self._applied_loss())


class _Uncopied:
    """A list or dict that is its own deep copy, and pickles as a plain one.

    CatBoost's ``get_params`` returns deep copies, so ``clone`` concludes that the
    constructor has changed a parameter such as ``cat_features``, and refuses.
    """

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        plain = type(self).__bases__[-1]
        return plain, (plain(self),)


class _UncopiedList(_Uncopied, list[Any]):
    pass


class _UncopiedDict(_Uncopied, dict[Any, Any]):
    pass


def _uncopied(value: Any) -> Any:
    """Return a list, array or dict as an ``_Uncopied`` one; anything else as it is."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | dict):
        return _UncopiedList(value) if isinstance(value, list) else _UncopiedDict(value)
    return value


def _capped(model: Any, n_threads: int) -> Any:
    """Return a stand-in for the model that predicts on ``n_threads``.

    CatBoost takes a thread count only with each call. The stand-in's class is a
    subclass that adds it, so that a pipeline or any other wrapper takes it for the
    model itself.
    """

    def limit(method: Any) -> Any:
        @wraps(method)
        def limited(self: Any, X: Any, **options: Any) -> Any:
            return method(self, X, **options | {"thread_count": n_threads})

        return limited

    kind = type(model)
    names = [name for name in ("predict", "predict_proba") if hasattr(kind, name)]
    members = {name: limit(getattr(kind, name)) for name in names} | {
        "__module__": "catboost",
        "__reduce_ex__": lambda self, protocol: (_capped, (model, n_threads)),
    }
    twin: Any = object.__new__(type(kind.__name__, (kind,), members))
    vars(twin).update(vars(model))
    return twin


ADAPTER = CatBoost
