"""What runs on the device: the model, the wire formats and the agent."""
