"""Predicting a number from a curve."""
