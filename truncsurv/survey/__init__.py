"""Surveys, their volumes, and the catalogues that they observe."""
