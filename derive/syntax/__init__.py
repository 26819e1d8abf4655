"""Text and LaTeX to expressions, and back."""
