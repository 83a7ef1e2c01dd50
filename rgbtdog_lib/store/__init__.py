"""Profiles, data sources, shipped assets and versioned files."""
