"""The one model of a curve, which stands behind every incomplete curve and every prediction."""
