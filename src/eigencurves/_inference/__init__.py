"""Layer 5: how far estimates may lie from the truth."""
