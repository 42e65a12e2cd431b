"""Scores an agent on labelled cases."""
