"""Files to Tables, and Tables to files."""
