"""A column that holds no value at all, on its way to an encoder."""

from sklearn.linear_model import Ridge

from sklearn_ale import accumulated_local_effects
from tests.helpers import encoded, interacting, mixed_frame


def test_an_encoded_column_may_be_wholly_missing():
    train = mixed_frame(missing=0.1)
    model = encoded(Ridge(), train).fit(train, interacting(train))
    X = train[train["colour"].isna()]
    effects = accumulated_local_effects(model, X)
    assert not effects["colour"].importance.any()
    assert effects["a"].importance.all()
