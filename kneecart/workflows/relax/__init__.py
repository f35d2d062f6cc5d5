"""`kneecart.relax`: from a series with several times to a map of T2 or T1rho."""
