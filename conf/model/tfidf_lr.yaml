# TF-IDF of one to three characters, under logistic regression.
_target_: dartboard.models.text.vectors.VectorClassifier
class_weight: balanced
vectoriser:
  _target_: sklearn.feature_extraction.text.TfidfVectorizer
  analyzer: char
  ngram_range: {_target_: builtins.tuple, _args_: [[1, 3]]}
  sublinear_tf: true
classifier:
  _target_: sklearn.linear_model.LogisticRegression
  C: 10.0
  max_iter: 1000
