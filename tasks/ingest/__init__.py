"""Read clip lists, labels and captions into one schema, and assign splits."""
