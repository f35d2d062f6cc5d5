"""Run the logic's actions, with the engine's work in a child process."""
