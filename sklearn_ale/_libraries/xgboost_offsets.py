"""Whether an XGBoost model was fitted with ``base_margin``, which it does not record.

From XGBoost 3.0, a Poisson, gamma or Tweedie fit starts every row at the mean of ``y``.
The gradients sum to zero there, so the root of the first tree has no step to take. With
``base_margin`` the rows start elsewhere, and the root shows a step. Other things can
make a step too, and each is ruled out before an offset is concluded.
"""

from typing import Any

import numpy as np

from . import ubjson
from .xgboost_trees import forest_of

_POISSON = "count:poisson"
# A subsample makes a step by chance. These say that the rows' mean is about half or
# twice their start, or further.
_LONG_STEPS = {_POISSON: 0.5, "reg:gamma": 0.6, "reg:tweedie": 0.6}
# With few rows or heavy tails, chance goes that far too. So the step must also be five
# standard errors long, and the next rounds must go on in its direction.
_MIN_GAIN, _ROUNDS = 50, 3
_SHORT_STEP = 0.01  # far beyond rounding, which is all there is without a subsample
_UNESTIMATED = 0.5  # the base_score that a custom objective leaves in place


def shows_an_offset(booster: Any, config: dict[str, Any]) -> bool:
    """Tell whether a booster's first trees show an offset, given its ``config``."""
    objective, start = config["objective"], config["learner_model_param"]
    trainer = config["gradient_booster"]
    if (
        objective["name"] not in _LONG_STEPS
        or start.get("boost_from_average") != "1"
        or trainer["name"] == "gblinear"
        or not (n_rounds := min(_ROUNDS, booster.num_boosted_rounds()))
    ):
        return False
    saved = ubjson.loads(booster[:n_rounds].save_raw("ubj"))
    forest, trainer = forest_of(saved["learner"]), trainer.get("gbtree", trainer)
    trees = [forest["trees"][i] for i in forest["iteration_indptr"][:-1]]
    base_score = float(start["base_score"].strip("[]").split(",")[0])
    if (
        saved["version"][0] < 3
        or base_score == _UNESTIMATED
        or _was_refreshed(trees[0], trainer)
    ):
        return False

    steps = np.array([tree["base_weights"][0] for tree in trees], dtype=float)
    options = trainer["tree_train_param"]
    longest, damping = float(options["max_delta_step"]), 1.0
    if objective["name"] == _POISSON:
        # A model that was loaded from a file has only the objective's own options.
        has_all_rows = longest > 0 and float(options["subsample"]) == 1
        longest = float(objective["poisson_regression_param"]["max_delta_step"])
        damping = np.exp(longest)  # a factor on each hessian, which shortens the steps
        if _are_whole(trees[0]["sum_hessian"] / (base_score * damping)):
            return False  # they count rows, so each row started from base_score
        if has_all_rows:
            return bool(abs(steps[0]) * damping > _SHORT_STEP)
    long_step = _LONG_STEPS[objective["name"]] / damping
    if longest:  # a step that was cut short
        long_step = min(long_step, 0.999 * longest)
    gain = steps[0] ** 2 * trees[0]["sum_hessian"][0] * max(damping, 2)
    return bool(
        abs(steps[0]) > long_step
        and gain > _MIN_GAIN
        and (steps * np.sign(steps[0]) > long_step / 2).all()
    )


def _was_refreshed(tree: dict[str, Any], trainer: dict[str, Any]) -> bool:
    """Tell whether ``updater="refresh"`` has replaced a tree's statistics.

    It stores a leaf's weight before the learning rate, where a tree that was grown on
    histograms stores it after. ``tree_method="exact"`` does as it does.
    """
    is_exact = trainer["gbtree_train_param"]["tree_method"] == "exact"
    if is_exact or int(tree["tree_param"]["size_leaf_vector"]) > 1:
        return False
    leaves = np.flatnonzero(tree["left_children"] < 0)
    leaves = leaves[leaves > 0]  # a root is never scaled
    return not np.allclose(
        tree["base_weights"][leaves], tree["split_conditions"][leaves]
    )


def _are_whole(counts: np.ndarray) -> bool:
    """Tell whether float32 numbers are all whole, and not by chance."""
    slack = 2e-6 * counts
    by_chance = np.prod(np.minimum(2 * slack[counts > 0], 1), dtype=float)
    return bool(by_chance < 1e-3 and (np.abs(counts - counts.round()) <= slack).all())
