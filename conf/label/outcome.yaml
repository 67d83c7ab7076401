# Up, Down or Stay from the return between the next day's open and the close `horizon` trading days on.
_target_: dartboard.labels.outcome.Outcome
horizon: 20
threshold: 0.1
excess: false  # true subtracts the return of data.index
