"""From a graph to batches of tensors."""
