"""The built-in stages, each in a folder with its settings and the type of its output."""
