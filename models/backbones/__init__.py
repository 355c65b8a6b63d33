"""The networks whose activations are stored as features."""
