"""The steps of a launch: choose, check, record, start, and wait for an answer."""
