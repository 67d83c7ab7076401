# A local process per cell, started as a Slurm job would be. Takes every setting of Hydra's submitit launcher.
defaults:
  - /hydra/launcher@_here_: submitit_local
  - _self_

name: dartboard
submitit_folder: .dartboard/submitit/%j
