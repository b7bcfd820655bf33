"""Sources, the scan that turns one into a Dataset, and the cache."""
