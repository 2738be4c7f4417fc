"""The Learn page: its graph, the values that it shows, its figures and its steps."""
