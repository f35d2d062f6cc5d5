"""`kneecart.train`: from labelled scans to a model."""
