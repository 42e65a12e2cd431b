"""From a request to calls that are safe to run, and from their results to an answer."""
