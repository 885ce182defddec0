"""The rules of swapping models: what a replace frees, and whose turn it is to be loaded."""
