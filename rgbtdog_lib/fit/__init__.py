"""Fitting the model to labelled photos (Eq. 7)."""
