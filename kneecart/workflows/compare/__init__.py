"""`kneecart.compare`: the change between two visits."""
