"""NumPy kernels for the neural-network ops, each with seeded faults and with right ways to differ."""
