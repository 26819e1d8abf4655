"""Numbers from mpmath alone. Nothing here imports the algebra, so it can serve as a second opinion."""
