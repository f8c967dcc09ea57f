"""Testing whether a model is a sum of one function for each feature."""

import numpy as np

from .._base.stats import Array
from .._base.view_types import Related
from .._data.dataset import Dataset
from .._data.row_sample import sample_rows, shuffle_among
from .._model.predictor import Predictor
from .._run.inputs import Inputs

# Most models fail on the first few rows, so they never pay for the rest.
_ROUNDS = (100, 3000)


def is_additive(predictor: Predictor, seed: int) -> bool:
    """Tell whether the response is additive, to rounding, on a sample of the rows.

    If two rows trade the values of some features, an additive model's two predictions
    keep their sum. The features are halved by each binary digit of their position, so
    that every two are traded apart at least once.
    """
    data, rng = predictor.data, np.random.default_rng(seed)
    features = np.arange(len(data.schema.features))
    spread = predictor.baseline.std(axis=1, keepdims=True)
    slack = max(predictor.response.cancellation, 1e-9) * spread
    rows: Array = rng.choice(data.content_order, _ROUNDS[0])
    for size in _ROUNDS:
        if size > _ROUNDS[0]:  # the rare rows are the likeliest to interact
            rows = sample_rows(data, predictor.baseline, size, seed).rows
            rows = rows[shuffle_among(data, rows, seed)]
        for digit in range(int(features[-1]).bit_length()):
            traded = features[(features >> digit) & 1 == 1].tolist()
            both = np.concatenate([rows, rng.permutation(rows)])
            before = predictor.baseline[:, both]
            after = predictor.mix(traded, both, np.roll(both, len(rows)))
            change = np.add(*np.split(after - before, 2, axis=1))
            rounding = predictor.response.rounding(np.maximum(before, after))
            bound = np.add(*np.split(rounding, 2, axis=1)) + slack
            if (np.abs(change) > bound).any():
                return False
    return True


def without_relative_views(inputs: Inputs) -> Inputs:
    """Return the inputs with each follower of a ``Related`` view as itself again.

    A curved effect of a follower is not additive in the lead and the follower's
    departure from it, though the model has no interaction.
    """
    data = inputs.data
    relative = [
        v for v in data.schema.views if isinstance(v, Related) and v.scale != "exact"
    ]
    if not relative:
        return inputs
    schema = data.schema.without_views(data.source, relative)
    return inputs.with_data(Dataset(data.source, schema, data.sample_weight))
