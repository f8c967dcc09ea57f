"""XGBoost's estimators and its ``Booster``."""

import copy
import json
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._options import warn
from . import ubjson, xgboost_trees
from .base import Adapter
from .parsed import ParsedEnsemble

_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")
_LABELS = ("multi:softmax", "binary:hinge")  # what a Booster predicts under these
# Under these objectives a fit starts from the mean of y (from XGBoost 3.0). A root's
# step this long says that the rows' mean is about half or twice the start, or further.
_OFFSET_STEPS = {"count:poisson": 0.25, "reg:gamma": 0.6, "reg:tweedie": 0.6}
# A subsample of few rows or of heavy tails can be that far off too. So the step must
# be five standard errors long, and the next rounds must go on in its direction.
_MIN_GAIN, _ROUNDS = 25, 3


class XGBoost(Adapter):
    ignores_names = True  # it checks those of a pandas frame only

    @property
    def is_booster(self) -> bool:
        return hasattr(self.model, "inplace_predict")

    @property
    def booster(self) -> Any:
        return self.model if self.is_booster else self.model.get_booster()

    def column_names(self) -> list[Any] | None:
        return self.booster.feature_names

    def n_columns(self) -> int | None:
        return self.booster.num_features()

    def _config(self) -> dict[str, Any]:
        return json.loads(self.booster.save_config())["learner"]

    def _objective(self) -> str:
        return self._config()["objective"]["name"]

    def response_methods(self) -> list[str]:
        if self.overrides_prediction:
            return super().response_methods()
        objective = self._objective()
        if self.estimator_type() == "classifier" or (
            self.is_booster and objective in _LABELS
        ):
            # Under any other objective, predict_proba returns raw scores or labels.
            has_probabilities = objective in _PROBABILITIES
            return ["predict_proba"] * has_probabilities + ["decision_function"]
        return ["predict", "decision_function"]

    def gives_probabilities(self, method: str) -> bool:
        if method == "predict" and self.is_booster:
            return self._objective() in _PROBABILITIES
        return super().gives_probabilities(method)

    def predict(self, method: str, X: Any) -> Any:
        if not self.is_booster:
            if method == "decision_function" and not hasattr(self.model, method):
                return self.model.predict(X, output_margin=True)
            return super().predict(method, X)
        if self.overrides_prediction:
            return super().predict(method, X)
        answer = self._call_booster(X, as_margin=method != "predict")
        return softmax(answer, axis=1) if method == "predict_proba" else answer

    def _call_booster(self, X: Any, as_margin: bool) -> Any:
        X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        if self._config()["gradient_booster"]["name"] == "gblinear":
            matrix = import_module("xgboost").DMatrix(X)
            return self.model.predict(matrix, output_margin=as_margin)
        kind = "margin" if as_margin else "value"
        return self.model.inplace_predict(X, predict_type=kind)

    def at_zero_offset(self) -> Any:
        if not self._shows_an_offset():
            return self.model
        warn(
            f"The first trees of this {self.name} show that it was fitted with "
            "base_margin, so its response is taken at an offset of zero. Its own "
            "predict, if given no base_margin, adds log(base_score) instead. Fit with "
            "base_score=1 to make the two agree, or pass a function of X to choose "
            "the offset yourself."
        )
        return self._copy_with({"base_score": 1})

    def _shows_an_offset(self) -> bool:
        """Tell from the trees what XGBoost does not record.

        A fit starts from the mean of y, where the gradients sum to zero, so that
        the first root has no step to take. With base_margin it starts elsewhere.
        """
        config = self._config()
        if (
            (min_step := _OFFSET_STEPS.get(config["objective"]["name"])) is None
            or config["learner_model_param"].get("boost_from_average") != "1"
            or config["gradient_booster"]["name"] == "gblinear"
            or not (n_rounds := min(_ROUNDS, self.booster.num_boosted_rounds()))
        ):
            return False
        saved = ubjson.loads(self.booster[:n_rounds].save_raw("ubj"))
        forest = xgboost_trees.forest_of(saved["learner"])
        trees = [forest["trees"][i] for i in forest["iteration_indptr"][:-1]]
        steps = np.array([tree["base_weights"][0] for tree in trees], dtype=float)
        return bool(
            saved["version"][0] >= 3
            and abs(steps[0]) > min_step
            and steps[0] ** 2 * trees[0]["sum_hessian"][0] > _MIN_GAIN
            and (steps * np.sign(steps[0]) > min_step / 2).all()
        )

    def with_threads(self, n_threads: int) -> Any:
        if not (self.is_booster or hasattr(self.model, "_Booster")):
            return self.model  # a wrapper's unfitted template
        if 0 < int(self._config()["generic_param"]["nthread"]) <= n_threads:
            return self.model
        capped = self._copy_with({"nthread": n_threads})
        if not self.is_booster:
            capped.n_jobs = n_threads
        return capped

    def _copy_with(self, options: dict[str, Any]) -> Any:
        """Change the booster alone: ``set_params`` would push every option into it."""
        booster = self.booster.copy()
        booster.set_param(options)
        if self.is_booster:
            return booster
        model = copy.copy(self.model)
        model._Booster = booster
        return model

    def read_trees(self) -> ParsedEnsemble | None:
        if self.is_booster:  # which, unlike an estimator, predicts with every tree
            return xgboost_trees.read(self.booster, np.nan, stops_at_best=False)
        return xgboost_trees.read(self.booster, self.model.missing, stops_at_best=True)


ADAPTER = XGBoost
