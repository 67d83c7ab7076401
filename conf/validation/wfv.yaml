# Walk-forward: train on the past, test on the next block, move on.
# Sizes count bars (distinct sample times); below 1 they are fractions of all of them.
_target_: dartboard.validation.WalkForward
start: null       # the first test date; null tests on the last 40%
test_size: null   # a block's length
n_splits: null    # the number of blocks; 4 if there is no test_size
train_size: null  # null expands the training window, and a size makes it roll
