"""Telling the bulk of the curves from those of another kind."""
