"""Arrays and labels to Axes."""
