"""Files that are added to a finished run, in place of those that were added before."""

from dartboard.tracking.tracker import Tracker


def replace_files(tracker: Tracker, run_id: str, files: dict[str, bytes], starts: tuple[str, ...]) -> None:
    """Write `files`, and then remove the run's other files whose names have one of these `starts`."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    run = tracker.client.get_run(run_id)
    tracker.write_files(run, files)
    for name in tracker.artifact_names(run_id):
        if name.startswith(starts) and name not in files:
            get_artifact_repository(run.info.artifact_uri, tracker.uri).delete_artifacts(name)
