"""Measures single kernels on a real GPU, for the times of dry runs."""
