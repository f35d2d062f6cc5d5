"""Running the engine's work in a child process."""
