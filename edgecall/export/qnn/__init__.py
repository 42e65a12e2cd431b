"""The network for Qualcomm's Hexagon NPUs."""
