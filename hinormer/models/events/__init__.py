"""HINormer over events, as the pipeline trains it."""
