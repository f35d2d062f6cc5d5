"""Findings about a scan or a result."""
