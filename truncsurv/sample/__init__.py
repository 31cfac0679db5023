"""The only array coercion, and the only logic about which way a limit points."""
