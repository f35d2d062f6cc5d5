"""The structures of a knee: their names, numberings and terms."""
