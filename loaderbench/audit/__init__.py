"""The checks that every loader does the same work."""
