# Logistic regression that shrinks weights.
_target_: sklearn.linear_model.LogisticRegression
C: 1.0
l1_ratio: 0.0
max_iter: 1000
