"""Definitions of distributions, models and losses, and the claims of the shipped papers."""
