# A support vector machine with a Gaussian kernel. Time grows with the square of the samples.
_target_: dartboard.models.svm.KernelSVC
kernel: rbf
C: 1.0
gamma: scale
