# A random forest with large leaves, as market data is mostly noise.
_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 200
min_samples_leaf: 20
max_depth: null
max_features: sqrt
