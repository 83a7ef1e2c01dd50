"""Figures, tables, the paper's numbers, HTML pages and 3D export."""
