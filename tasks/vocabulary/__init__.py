"""Keep the training words that GloVe knows, with their vectors."""
