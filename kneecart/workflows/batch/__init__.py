"""`kneecart.batch`: whole studies."""
