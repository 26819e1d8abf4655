"""Kernel integrals, the conditions under which they are finite, and tidy forms."""
