"""Parameters, likelihoods and their maxima, samplers and resampling, and the fit that holds their uncertainty."""
