"""Checks bundles against transformers on the same checkpoint."""
