"""What the embedding methods share: their base, the negative sampler and the skip-gram loss."""
