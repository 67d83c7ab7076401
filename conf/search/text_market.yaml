# Text beside prices. The text's own weight is chosen within each fit.
space:
  C: {low: 1.0e-4, high: 1.0, log: true}
  vectoriser:
    ngram_range:
      _args_: [[[1, 2]], [[1, 3]], [[2, 4]]]
