# A support vector machine with a cubic kernel. Time grows with the square of the samples.
_target_: dartboard.models.svm.KernelSVC
kernel: poly
degree: 3
C: 1.0
gamma: scale
