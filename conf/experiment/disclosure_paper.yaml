# @package _global_
# Jeong and Kim (2022): five models on Down, and Up against Down, with word-list labels and a random 90/10 split.
# Without KB-ALBERT's weights, name other models: model=kobert,doc2vec_lr
defaults:
  - override /label: lexicon
  - override /validation: random_holdout

# The paper's best model, KB-ALBERT, on the paper's own corpus. It is shown beside every model here.
paper:
  down: {f1: 0.803, tp: 572, fn: 172, tn: 3081, fp: 109}
  up: {f1: 0.683, tp: 341, fn: 153, tn: 3297, fp: 164}
reference: ${paper.${dataset.kind}}

sweep:
  - - dataset=disclosure_down,disclosure_up
    - model=kb_albert,kobert,doc2vec_svm,doc2vec_rf,doc2vec_lr
    - model.vectoriser.method=dm
    - model.vectoriser.size=768
    - model.vectoriser.epochs=5
