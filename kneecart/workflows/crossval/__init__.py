"""`kneecart.crossval`: how well a method learns from a lab's own scans."""
