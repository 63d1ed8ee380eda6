"""Modes, profiles and rules, and the means to divert a function. All else builds on this."""
