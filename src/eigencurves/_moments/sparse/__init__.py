"""The covariance of curves that each have their own points, from a penalised mixed model."""
