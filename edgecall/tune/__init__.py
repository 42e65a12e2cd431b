"""Fine-tuning. Only `network`, `state` and `train` need torch."""

import os

# On Linux, torch then asks for huge pages. Without them, much of a step goes to faults on fresh activations.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
