# Linear regression that shrinks weights.
_target_: sklearn.linear_model.Ridge
alpha: 1.0
