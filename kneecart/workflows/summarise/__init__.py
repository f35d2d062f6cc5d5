"""`kneecart.summarise`: from the folder of a batch to the results of its groups."""
