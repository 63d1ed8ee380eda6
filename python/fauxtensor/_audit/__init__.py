"""Audits of operators, decompositions and models."""
