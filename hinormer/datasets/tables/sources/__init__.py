"""Files, DataFrames and databases as tables."""
