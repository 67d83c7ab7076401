# Doc2vec under logistic regression or a support vector machine.
models: [doc2vec_lr, doc2vec_svm]
space:
  vectoriser:
    method: [dbow, dm]
    size: {low: 30, high: 300, log: true}
    epochs: {low: 10, high: 100, log: true}
    learning_rate: {low: 0.01, high: 0.1, log: true}
  classifier:
    C: {low: 0.01, high: 30.0, log: true}
