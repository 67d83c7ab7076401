# @package _global_
# The disclosure paper's comparison, on what prices did next and with no training on the future.
# Without KB-ALBERT's weights, name other models: model=kobert,doc2vec_lr,text_market
defaults:
  - override /label: outcome

sweep:
  - - dataset=disclosure_down,disclosure_up
    - model=kb_albert,kobert,doc2vec_svm,doc2vec_rf,doc2vec_lr,text_market
    - validation=wfv,rwfv
