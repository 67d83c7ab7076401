# Doc2vec on morphemes, under logistic regression.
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
  _target_: sklearn.linear_model.LogisticRegression
  C: 1.0
  max_iter: 1000
