# Gaussian naive Bayes with no prior view of which stocks win.
_target_: sklearn.naive_bayes.GaussianNB
priors: [0.5, 0.5]
var_smoothing: 1.0e-9
