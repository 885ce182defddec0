"""Finds, adopts, stops and starts the models that Patchbay did not launch."""
