"""Nonparametric estimates of a distribution, one estimator a file."""
