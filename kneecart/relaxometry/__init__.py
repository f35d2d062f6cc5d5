"""T2 and T1rho: fitting maps of them, and reading such maps inside the cartilage."""
