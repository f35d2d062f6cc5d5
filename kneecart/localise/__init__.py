"""Where the knee is in a scan, its pose and its side."""
