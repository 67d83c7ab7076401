# Doc2vec on morphemes, under logistic regression.
_target_: dartboard.models.text.vectors.VectorClassifier
class_weight: balanced
vectoriser:
  _target_: dartboard.models.text.doc2vec.Doc2Vec
  method: dbow  # or dm
  size: 300
  epochs: null  # 20, and up to 100 for a small corpus
  learning_rate: 0.1
  min_count: 2
classifier:
  _target_: sklearn.linear_model.LogisticRegression
  C: 1.0
  max_iter: 1000
