# Run the cells on a Ray cluster that is already up.
_target_: dartboard.experiment.launchers.ray.Ray
address: null  # HOST:PORT of the head node, or auto; null takes RAY_ADDRESS
cpus: 1        # per cell
gpus: 0
retries: 3     # of a cell whose node or process is lost
