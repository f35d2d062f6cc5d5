"""The appearance model step by step, for the KneeAAM module."""
