"""Layer 2: the spaces of functions in which components are sought."""
