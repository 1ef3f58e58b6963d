"""Curves in batches, wherever they are kept."""
