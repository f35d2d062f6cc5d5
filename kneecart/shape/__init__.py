"""Surfaces and their alignment."""
