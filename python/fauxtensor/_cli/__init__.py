"""The faux command, where it needs Python."""
