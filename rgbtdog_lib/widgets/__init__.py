"""Explorers for the notebooks, one a file."""
