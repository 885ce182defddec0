"""Finds, downloads and copies the images and model files that a launch needs."""
