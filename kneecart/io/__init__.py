"""Scans, label maps and model files."""
