"""Store a backbone's activations for every frame."""
