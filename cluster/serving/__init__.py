"""Plans how a model is served, without I/O. A rank is one of the model's processes on a node."""
