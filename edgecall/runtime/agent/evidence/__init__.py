"""Finds, for each value in a call, the words that it came from."""
