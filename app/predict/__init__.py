"""A class and a caption for new videos, from a workspace or from an exported folder."""
