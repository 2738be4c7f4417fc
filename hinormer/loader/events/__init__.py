"""Contexts with time: what was known of an entity at a moment, as its latest rows and summaries of its past."""
