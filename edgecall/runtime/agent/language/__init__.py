"""Reads what a person said, with no model: words, clauses, moods, amounts and dates."""
