"""CatBoost's estimators."""

from functools import wraps
from typing import Any

from . import catboost_trees
from .base import Adapter
from .parsed import ParsedEnsemble

_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")


class CatBoost(Adapter):
    def column_names(self) -> list[Any] | None:
        names = self.model.feature_names_
        return None if names == [str(i) for i in range(len(names))] else names

    def estimator_type(self) -> str | None:
        # Only CatBoostClassifier predicts labels. Older versions have no tags.
        return "classifier" if hasattr(self.model, "predict_proba") else "regressor"

    def response_methods(self) -> list[str]:
        methods = super().response_methods()
        return methods if self.overrides_prediction else [*methods, "decision_function"]

    def _loss(self) -> str:
        return str(self.model.get_all_params().get("loss_function")).partition(":")[0]

    def is_multilabel(self) -> bool | None:
        return self._loss() in _MULTILABEL

    def predict(self, method: str, X: Any) -> Any:
        if method != "decision_function" or hasattr(self.model, method):
            return super().predict(method, X)
        if self._is_a("CatBoostRanker"):  # whose prediction is its raw score
            return self.model.predict(X)
        return self.model.predict(X, prediction_type="RawFormulaVal")

    def _is_a(self, name: str) -> bool:
        return any(kind.__name__ == name for kind in type(self.model).__mro__)

    def with_threads(self, n_threads: int) -> Any:
        return (
            self.model if self.overrides_prediction else _capped(self.model, n_threads)
        )

    def read_trees(self) -> ParsedEnsemble | None:
        # The plain CatBoost class and the ranker predict raw scores under any loss.
        is_raw = not (
            self._is_a("CatBoostRegressor") or self._is_a("CatBoostClassifier")
        )
        return catboost_trees.read(self.model, None if is_raw else self._loss())


def _capped(model: Any, n_threads: int) -> Any:
    """Return a twin whose every prediction names its thread count.

    CatBoost takes that only with the call. The twin's class is a subclass, so that
    a pipeline or any other wrapper takes it for the model itself.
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
