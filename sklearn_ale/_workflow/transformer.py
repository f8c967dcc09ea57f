"""A pipeline step that replaces each feature by its effect."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import (
    BaseEstimator,
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from .._ale.call import accumulated_local_effects
from .._base import api
from .._base.stats import Array
from .._data.containers import as_table, is_frame, undefined_rows
from .._data.devices import is_device_array
from .._data.features import Feature
from .._model.estimators import predict
from .._model.fitting import WEIGHTS, Learner, keyword_for, make_learner
from .._results.base import Versioned
from .._views.periodic import Angle


@api.document
@dataclass(repr=False, eq=False)
class ALETransformer(Versioned, TransformerMixin, MetaEstimatorMixin, BaseEstimator):
    """Replace each feature by its accumulated local effect on a model.

    Followed by a linear or logistic regression, it turns a black box into an
    additive model that can be read.

    Read more in the :ref:`User Guide <workflows>`.

    Parameters
    ----------
    estimator : estimator
        The model, which ``fit`` clones and fits. Wrap one that is already fitted in
        :class:`~sklearn.frozen.FrozenEstimator`.
    {ale_features}
    {curve_grid}
    {ale_method}
    {max_samples_per_bin}
    {columns}
    {views}
    {target}
    {response_method}
    {link}
    {running}

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    effects_ : Effects
        Its effects on the training rows.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if they were all strings.

    See Also
    --------
    accumulated_local_effects : The function that it calls.
    Effects.transform : The same values, from a stored result.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_ale import ALETransformer
    >>> X, y = make_friedman1(500, 5, random_state=0)
    >>> step = ALETransformer(GradientBoostingRegressor(random_state=0))
    >>> make_pipeline(step, LinearRegression()).fit(X, y).score(X, y) > 0.85
    True
    >>> step.get_feature_names_out().tolist()
    ['x0', 'x1', 'x2', 'x3', 'x4']
    """

    estimator: Any
    features: api.Terms = None
    _: KW_ONLY
    n_bins: api.Bins = "auto"
    window: api.Window = "auto"
    custom_values: api.CustomValues = None
    centering: api.Centering = "exact"
    reference: api.Reference = None
    method: api.ALEMethod = "auto"
    max_samples_per_bin: int | None = None
    feature_names: Sequence[str] | None = None
    categorical_features: api.Columns = None
    views: api.Views = "auto"
    target: api.Target = None
    response_method: api.ResponseMethod = "auto"
    link: api.Link = "auto"
    n_jobs: int | None = None
    verbose: int = 0
    random_state: api.RandomState = 0

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit a clone of the estimator, and learn its effects.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like, default=None
            The estimator's targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the effects, and for the estimator's ``fit``. With metadata
            routing, the estimator gets them if it requests them.
        **params : dict
            Passed on, or routed, to the estimator's ``fit``.

        Returns
        -------
        self : ALETransformer
            The fitted transformer.
        """
        if not hasattr(self.estimator, "fit"):
            raise TypeError(
                f"estimator is a {type(self.estimator).__name__}, which has no fit "
                "method. To use it as it is, pass FrozenEstimator(estimator)."
            )
        X = self._validate(X, reset=True)
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = self.estimator  # whose own fit knows only estimators
        else:
            self.estimator_ = self._learner(y, sample_weight, params).fit(X)
        given = {"estimator": self.estimator_, "X": X, "sample_weight": sample_weight}
        options = self.get_params(deep=False) | given
        self.effects_ = accumulated_local_effects(**options)
        return self

    def transform(self, X: Any) -> Array:
        """Read each term's effect at the rows of ``X``.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        effects : ndarray of shape (n_samples, n_terms * n_outputs)
            See :meth:`Effects.transform`.
        """
        check_is_fitted(self, "effects_")
        X = self._validate(X, reset=False)
        # A pipeline's tags cannot tell whether it takes NaN or infinity. So such rows
        # are tried, for the model to raise its own error.
        table, takes_nan = as_table(X), get_tags(self).input_tags.allow_nan
        if not takes_nan and len(rows := undefined_rows(table)):
            method = self.effects_.response_method
            predict(self.estimator_, method, table.take(rows, {}))
        return self.effects_.transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns: ``age``, ``age:hours``, and ``age_setosa`` for a class.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the input columns. They must equal ``feature_names_in_``, if
            that is defined.

        Returns
        -------
        names : ndarray of str
            One for each term and output.
        """
        # scikit-learn's own checks of the fit and of the names, which it returns.
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if input_features is None or self.feature_names is not None:
            given = None
        outputs, names = self.effects_.output_names, []
        for features in self.effects_._features.values():
            term = ":".join(_name_out(feature, given) for feature in features)
            names += [f"{term}_{o}" for o in outputs] if len(outputs) > 1 else [term]
        return np.array(names, dtype=object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Get the metadata routing of this object.

        Returns
        -------
        routing : MetadataRouter
            It consumes ``sample_weight`` itself, and routes to the estimator's ``fit``.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if isinstance(self.estimator, FrozenEstimator):
            return router
        # A pipeline calls fit_transform, which scikit-learn 1.6 does not take for fit.
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="fit_transform", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    # Weights reach the effects unless the caller says otherwise.
    __metadata_request__fit = {"sample_weight": True}  # noqa: RUF012

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        if is_frozen and not hasattr(self.estimator.estimator, "__sklearn_tags__"):
            # A booster or a statsmodels result, which will itself refuse what it must.
            tags.input_tags.allow_nan = tags.input_tags.sparse = True
            return tags
        inner = get_tags(self.estimator)
        # It takes what its estimator takes, but always as a table.
        shapes = {"one_d_array": False, "two_d_array": True, "three_d_array": False}
        tags.input_tags = replace(inner.input_tags, dict=False, **shapes)
        tags.target_tags.required = inner.target_tags.required and not is_frozen
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.target_tags.positive_only = inner.target_tags.positive_only
        tags.non_deterministic = inner.non_deterministic
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "effects_")

    def _validate(self, X: Any, *, reset: bool) -> Any:
        """Return ``X`` after scikit-learn's checks, which keep a frame or tensor."""
        if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)  # or its numbers would become text too
        checks = {"accept_sparse": True, "dtype": None, "ensure_all_finite": False}
        is_kept = is_frame(X) or is_device_array(X)
        return validate_data(self, X, reset=reset, skip_check_array=is_kept, **checks)

    def _learner(self, y: Any, sample_weight: Any, params: dict[str, Any]) -> Learner:
        """Return the estimator to clone, with the arguments for its ``fit``."""
        if get_config()["enable_metadata_routing"]:
            weights = {} if sample_weight is None else {WEIGHTS: sample_weight}
            routed = process_routing(self, "fit", **params | weights)
            return Learner(self.estimator, y, routed["estimator"]["fit"], True)
        keyword = keyword_for(self.estimator, WEIGHTS)
        if sample_weight is not None and keyword not in (WEIGHTS, *params):
            raise ValueError(
                f"{type(self.estimator).__name__}.fit does not take sample_weight. "
                "Enable metadata routing, and say with set_fit_request which steps "
                "are to get it."
            )
        return make_learner(self.estimator, y, params, sample_weight)


def _name_out(feature: Feature, given: Array | None) -> str:
    """Return a feature's name, from the ``given`` names of the columns if there are."""
    if given is None or feature.members or isinstance(feature.coordinate, Angle):
        return feature.name
    return replace(feature.meaning, column=str(given[feature.positions[0]])).name
