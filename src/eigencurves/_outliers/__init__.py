"""Finding unusual curves."""
