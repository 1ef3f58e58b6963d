"""The joint components of several variables."""
