"""Recognises models that Patchbay did not start, from what their nodes show of them."""
