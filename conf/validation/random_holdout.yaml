# The disclosure paper's random 90/10 split. On dated samples it leaks, and is never ranked with the others.
_target_: dartboard.validation.RandomHoldout
test_size: 0.1
random_state: 0  # apart from `seed`, so that seeds share their test rows
