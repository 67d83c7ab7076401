# Any encoder's document vectors as they are, under any scikit-learn classifier.
_target_: dartboard.models.text.vectors.VectorClassifier
class_weight: balanced
vectoriser:
  _target_: dartboard.models.text.frozen.FrozenEncoder
  checkpoint: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # a hub name or a folder
  max_length: 512
  truncation: head_tail
  pooling: mean  # or cls
classifier:
  _target_: sklearn.linear_model.LogisticRegression
  C: 10.0
  max_iter: 1000
