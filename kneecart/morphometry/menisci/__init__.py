"""The menisci: volume, extrusion, coverage and heights."""
