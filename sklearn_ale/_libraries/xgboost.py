"""XGBoost's estimators and its ``Booster``."""

import copy
import json
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from . import xgboost_trees
from .adapter import Adapter
from .parsed import LINKS, ParsedEnsemble
from .xgboost_trees import loads

_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")
_LABELS = ("multi:softmax", "binary:hinge")  # what a Booster predicts under these
_OFFSET_RECORD = "fitted_with_base_margin"  # a booster's attribute: "yes" or "no"
# The longest first step that is put down to a subsample: a factor of about 2 in the
# mean, as heavy tails give by chance.
_CHANCE_STEPS = {"count:poisson": 0.5, "reg:gamma": 0.6, "reg:tweedie": 0.6}
_CHANCE_GAIN = 4.5  # about three standard errors


class XGBoost(Adapter):
    ignores_names = True  # it checks those of a pandas frame only
    offset_parameter = "base_margin"

    @property
    def is_booster(self) -> bool:
        """Whether the model is a bare ``Booster``, rather than an estimator."""
        return hasattr(self.model, "inplace_predict")

    @property
    def booster(self) -> Any:
        return self.model if self.is_booster else self.model.get_booster()

    def column_names(self) -> list[Any] | None:
        return self.booster.feature_names

    def n_columns(self) -> int | None:
        return self.booster.num_features()

    def categorical_columns(self) -> list[Any]:
        kinds = self.booster.feature_types or ()
        return [i for i, kind in enumerate(kinds) if kind == "c"]

    def _config(self) -> dict[str, Any]:
        """Return the booster's options as nested dicts, whose values are all text."""
        return json.loads(self.booster.save_config())["learner"]

    def _objective(self) -> str:
        return self._config()["objective"]["name"]

    def response_methods(self) -> list[str]:
        """Return the methods to explain: the default, and the margin's.

        A classifier whose objective gives no probabilities has only the margin's.
        """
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

    def link(self) -> str | None:
        return LINKS.get(xgboost_trees.INVERSE_LINKS.get(self._objective()))

    def output_names(self) -> list[Any] | None:
        """Return the levels of a quantile or expectile objective; else None."""
        options = self._config()["objective"].values()
        groups = [group for group in options if isinstance(group, dict)]
        for name in ("quantile_alpha", "expectile_alpha"):
            if listed := next((g[name] for g in groups if name in g), None):
                alphas = np.array(listed.strip("[]()").split(","), dtype=np.float32)
                return [float(str(alpha)) for alpha in alphas]  # 0.1, not 0.10000000149
        return None

    def predict(self, method: str, X: Any) -> Any:
        """Return a response method's answer for ``X``, as XGBoost gives it.

        ``decision_function`` gives the margin, whether or not the model has that
        method.
        """
        if not self.is_booster:
            if method == "decision_function" and not hasattr(self.model, method):
                return self.model.predict(X, output_margin=True)
            return super().predict(method, X)
        if self.overrides_prediction:
            return super().predict(method, X)
        answer = self._call_booster(X, as_margin=method != "predict")
        return softmax(answer, axis=1) if method == "predict_proba" else answer

    def _call_booster(self, X: Any, as_margin: bool) -> Any:
        """Return a bare booster's predictions for ``X``, or its margins."""
        X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        if self._config()["gradient_booster"]["name"] == "gblinear":
            matrix = import_module("xgboost").DMatrix(X)
            return self.model.predict(matrix, output_margin=as_margin)
        kind = "margin" if as_margin else "value"
        return self.model.inplace_predict(X, predict_type=kind)

    def has_offset(self) -> bool:
        """Tell whether an offset is on record; raise if one is likely and is not."""
        if (record := self.booster.attr(_OFFSET_RECORD)) is None and self._starts_off():
            raise ValueError(
                f"This {self.name} may have been fitted with base_margin, which is not "
                "recorded. If so, its own predict is off by a constant factor. "
                f"Say which: booster.set_attr({_OFFSET_RECORD}='yes') explains it at "
                "an offset of zero, and 'no' as it predicts. An estimator's booster is "
                "model.get_booster()."
            )
        return record == "yes"

    def record_offset(self, has_offset: bool) -> None:
        self.booster.set_attr(**{_OFFSET_RECORD: "yes" if has_offset else "no"})

    def _starts_off(self) -> bool:
        """Tell whether the first tree's rows did not start at the mean of ``y``.

        From XGBoost 3.0 they do, unless given ``base_margin``, so the root takes no
        step. This only decides whom to ask: to ask of every model would turn away all
        that have no offset, and to ask of none would show rates many times too small.
        """
        config = self._config()
        start, trainer = config["learner_model_param"], config["gradient_booster"]
        chance = _CHANCE_STEPS.get(config["objective"]["name"])
        if (
            chance is None
            or start.get("boost_from_average") != "1"
            or float(start["base_score"].strip("[]").split(",")[0]) == 0.5  # not fitted
            or trainer["name"] == "gblinear"
            or not self.booster.num_boosted_rounds()
        ):
            return False
        if damping := config["objective"].get("poisson_regression_param"):
            chance /= np.exp(float(damping["max_delta_step"]))
        if float(trainer.get("gbtree", trainer)["tree_train_param"]["subsample"]) == 1:
            chance /= 10
        saved = loads(self.booster[:1].save_raw("ubj"))
        tree = xgboost_trees.forest_of(saved["learner"])["trees"][0]
        step = abs(tree["base_weights"][0])
        gain = step**2 * tree["sum_hessian"][0]
        return bool(saved["version"][0] >= 3 and step > chance and gain > _CHANCE_GAIN)

    def at_zero_offset(self) -> Any:
        """Return a copy that predicts at an offset of zero, and has one on record."""
        # base_score is on the scale of the response, and stands in for base_margin.
        inverse_link = xgboost_trees.INVERSE_LINKS.get(self._objective(), "identity")
        start = {"exp": 1, "sigmoid": 0.5}.get(inverse_link, 0)
        changed = self._copy_with({"base_score": start})
        XGBoost(changed).record_offset(True)
        return changed

    def with_threads(self, n_threads: int) -> Any:
        """Return the model or, if it may use more threads, a copy with a cap."""
        if not (self.is_booster or hasattr(self.model, "_Booster")):
            return self.model  # a wrapper's unfitted template
        if 0 < int(self._config()["generic_param"]["nthread"]) <= n_threads:
            return self.model
        capped = self._copy_with({"nthread": n_threads})
        if not self.is_booster:
            capped.n_jobs = n_threads
        return capped

    def _copy_with(self, options: dict[str, Any]) -> Any:
        """Return a copy of the model, in whose booster ``options`` are set.

        The estimator's ``set_params`` would not do: it pushes all of its options into
        the booster.
        """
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
