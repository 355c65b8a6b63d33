"""Choose the classes and rebalance the training split."""
