"""`kneecart.evaluate`: scores against references."""
