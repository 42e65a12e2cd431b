"""Fine-tuning. Only `network`, `state` and `train` need torch."""
