"""RGBT-Dog."""
