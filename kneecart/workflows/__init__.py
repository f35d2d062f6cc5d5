"""The public verbs. Only these put reading, computing and writing together."""
