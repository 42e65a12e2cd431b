"""How tools, calls and results are spelled for a model, and read back."""
