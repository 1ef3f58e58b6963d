"""Layer 1: arrays, frames and files become one of two validated forms."""
