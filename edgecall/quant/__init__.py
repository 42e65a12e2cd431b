"""Calibration, quantisation schemes and error measures, on numpy alone."""
