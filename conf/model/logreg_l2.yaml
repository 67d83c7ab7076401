# Logistic regression that shrinks weights.
_target_: sklearn.linear_model.LogisticRegression
C: 1.0
l1_ratio: 0.0
solver: newton-cholesky  # the quickest where samples far outnumber features
