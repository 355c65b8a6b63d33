"""Find the labels, clips and captions that are worth a second look."""
