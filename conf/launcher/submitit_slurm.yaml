# A Slurm job per cell. Takes every setting of Hydra's submitit launcher.
defaults:
  - /hydra/launcher@_here_: submitit_slurm
  - _self_

name: dartboard
submitit_folder: .dartboard/submitit/%j
