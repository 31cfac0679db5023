"""The nonparametric curve of a sample, and how samples are drawn: what distributions, tests and regressions share."""
