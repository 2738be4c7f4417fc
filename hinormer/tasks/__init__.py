"""What a run predicts, and how that is scored."""
