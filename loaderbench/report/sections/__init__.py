"""The sections of a report. Each turns results into blocks, and none where it has no data."""
