"""Benchmarks: python -m benchmarks [SECTION or JOB ...]"""
