"""The kernels, by family of ops. Each takes a `Run`, its tensors, and by keyword its parameters."""
