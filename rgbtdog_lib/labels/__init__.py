"""Keypoint layouts, label readers and writers, and metrics."""
