"""Simulations that check the estimators against known truth."""
