"""Models of the simulator: kernels, GP and deep GP, their samplers and their joint draws."""
