"""Meshes, their alignment and correspondence, shape models, and optimal surfaces in graphs."""
