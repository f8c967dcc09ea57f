"""From an estimator to a response function, or to its trees."""
