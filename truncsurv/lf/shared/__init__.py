"""What the estimators share: bins, likelihoods, the two ways to restore unseen objects, and results."""
