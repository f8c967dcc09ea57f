"""Forward selection spares beaten candidates, and finds what scoring all would."""

import numpy as np

from sklearn_ale import pd_explainability, pd_forward_selection


def test_trials_spare_predictions_and_change_no_score():
    X = np.random.default_rng(0).normal(size=(300, 5))
    lengths = []

    def model(X):
        lengths.append(len(X))
        return X @ [0.5, 3, 1, 2, 0.2] + X[:, 0] * X[:, 1]

    options = {"method": "sample", "max_evaluations": 256 * len(X)}
    path = pd_forward_selection(model, X, max_features=3, **options)
    n_with_trials, chosen = sum(lengths), ()
    lengths.clear()
    for key, step in path.items():
        grown = [(*chosen, column) for column in range(5) if column not in chosen]
        scores = pd_explainability(model, X, grown, **options)
        chosen = max(grown, key=lambda term: scores[term].score)
        assert (key, step.score, step.n_draws) == (chosen, scores[chosen].score, 256)
    assert n_with_trials < sum(lengths) / 2
