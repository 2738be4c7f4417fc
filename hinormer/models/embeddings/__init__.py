"""Methods that learn embeddings from the graph alone, one in each file."""
