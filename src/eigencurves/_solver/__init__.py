"""Layer 4: moments give the noise, the number of components, α and the components."""
