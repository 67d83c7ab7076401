# Doc2vec under a random forest.
space:
  vectoriser:
    method: [dbow, dm]
    size: {low: 30, high: 300, log: true}
    epochs: {low: 10, high: 100, log: true}
    learning_rate: {low: 0.01, high: 0.1, log: true}
  classifier:
    min_samples_leaf: {low: 1, high: 50, log: true}
