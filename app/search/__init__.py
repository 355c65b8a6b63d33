"""Finding a workspace's clips by words or by an example."""
