"""Numeric modules in NumPy, C and R."""
