"""The one table reader: files become sheets of cells, and known columns become typed tables."""
