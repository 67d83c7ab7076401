"""One cell, a sweep, tuning and the audit."""
