"""Exact metadata for graphs, and for PyTorch's own tracers."""
