"""Reading a forecast: its reasons, its ranked list as of now, and what it has learned about time."""
