"""Hypothesis tests, one a file."""
