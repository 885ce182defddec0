"""Recipes: reading them in several formats, the files that go with them, and exporting them."""
