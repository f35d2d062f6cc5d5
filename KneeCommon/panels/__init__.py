"""What the modules' panels are built from."""
