"""`kneecart.review`: verdicts on a label file, and the worklist of a batch's folder."""
