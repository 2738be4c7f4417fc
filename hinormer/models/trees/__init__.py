"""Gradient-boosted trees on automatic aggregates: the rival that every run on tables is shown beside."""
