# Combinatorial purged cross-validation. It is not chronological, and is never ranked with the others.
_target_: dartboard.validation.CombinatorialPurged
n_groups: 6
n_test_groups: 2
embargo: 0.01
