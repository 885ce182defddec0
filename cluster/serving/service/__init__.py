"""Turns a recipe and its overrides into a `Service`: the command and variables to run."""
