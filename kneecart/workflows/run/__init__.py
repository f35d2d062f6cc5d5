"""`kneecart.run`: from one scan to its report. A batch takes the same steps for each case."""
