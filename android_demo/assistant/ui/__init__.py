"""The screens. Each draws the state and passes taps on to it."""
