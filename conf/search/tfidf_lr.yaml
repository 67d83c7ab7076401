# Character TF-IDF under logistic regression.
space:
  vectoriser:
    ngram_range:
      _args_: [[[1, 2]], [[1, 3]], [[2, 4]]]
    sublinear_tf: [true, false]
  classifier:
    C: {low: 0.01, high: 1000.0, log: true}
