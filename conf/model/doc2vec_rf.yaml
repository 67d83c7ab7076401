# Doc2vec on morphemes, under a random forest.
_target_: dartboard.models.text.vectors.VectorClassifier
class_weight: balanced
vectoriser:
  _target_: dartboard.models.text.doc2vec.Doc2Vec
  method: dbow  # or dm
  size: 100
  epochs: 20
  learning_rate: 0.05
  min_count: 2
classifier:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 100
  min_samples_leaf: 5
