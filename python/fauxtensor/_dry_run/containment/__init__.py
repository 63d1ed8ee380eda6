"""Keeps a dry run from changing files and from reaching the network."""
