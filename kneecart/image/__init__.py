"""Volumes, grids, resampling, orientation and masks."""
