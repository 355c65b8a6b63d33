"""From video clips to features, trained models and scores."""
