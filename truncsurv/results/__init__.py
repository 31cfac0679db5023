"""What every result shares: summaries, tables, intervals and resampling."""
