"""The typed graph, and what is computed from its structure: splits, contexts, type paths."""
