"""The default method: two small networks, trained on simulated scans."""
