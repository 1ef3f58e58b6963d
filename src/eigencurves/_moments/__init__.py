"""Layer 3: curves of every kind are reduced to moments that merge."""
