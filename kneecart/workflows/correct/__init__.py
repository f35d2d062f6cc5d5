"""The verb `correct`. The correction itself is in `kneecart.labels.correction`."""
