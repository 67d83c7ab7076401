# Logistic regression that drops features.
_target_: sklearn.linear_model.LogisticRegression
C: 1.0
l1_ratio: 1.0
solver: liblinear
