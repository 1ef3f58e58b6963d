"""From a source of curves to a `Fit`, and the scores under it."""
