"""Comparing groups of curves."""
