"""Pure functions from raw trials to figures, intervals and verdicts."""
