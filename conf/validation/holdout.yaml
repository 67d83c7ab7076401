# One split by time.
_target_: dartboard.validation.Holdout
start: null      # the first test date
test_size: null  # the last 20% if there is no start
