"""Scans from label maps, for training, tests and samples."""
