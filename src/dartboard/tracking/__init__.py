"""MLflow and provenance."""

from dartboard.tracking.artifacts import replace_files
from dartboard.tracking.records import Record, export_record, exported_records
from dartboard.tracking.tracker import Tracker

__all__ = ["Record", "Tracker", "export_record", "exported_records", "replace_files"]
