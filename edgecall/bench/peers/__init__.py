"""Other runtimes. Each is imported in its own Python environment, where our dependencies may be missing."""
