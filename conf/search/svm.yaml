# Support vector machines. A larger C than this takes minutes on noisy data.
models: [svm_rbf, svm_poly]
space:
  C: {low: 0.01, high: 10.0, log: true}
  gamma: [scale, 0.001, 0.003, 0.01, 0.03, 0.1]
