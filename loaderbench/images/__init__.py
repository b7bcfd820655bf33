"""The one implementation of the recipe, for loaders that take a Python callback."""
