"""Dry runs: `with dry_run()` in block.py, and `faux run` in command.py."""
