"""`kneecart.segment`: from a scan to its label map."""
