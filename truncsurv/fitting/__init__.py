"""Parameters with bounds and transforms, a likelihood that is maximised or sampled, and the fit that results."""
