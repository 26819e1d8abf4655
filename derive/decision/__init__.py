"""Decision theory: posteriors, Bayes actions, risks and ranges."""
