"""From observations to estimates."""
