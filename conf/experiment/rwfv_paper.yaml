# @package _global_
# Ahn and Jang (2022): next-day direction of each coin under WFV and RWFV. Pass the coins as data.prices.
# Features and window sizes are our choices: only the paper's abstract was available.
defaults:
  - override /dataset: direction

data:
  symbols: each

validation:
  test_size: 60
  n_splits: 12

sweep:
  - - model=logreg_l1,logreg_l2,svm_rbf,svm_poly
    - model.C=0.1,1,10
    - validation=wfv,rwfv
    - validation.valid_size=60
    - validation.min_train=120
    - validation.step=120
