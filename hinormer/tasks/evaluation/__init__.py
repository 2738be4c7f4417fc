"""Scores and probabilities from logits."""
