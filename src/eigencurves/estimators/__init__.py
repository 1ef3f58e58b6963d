"""Layer 6: thin scikit-learn classes over the numerical layers."""
