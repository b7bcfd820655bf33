"""Outside the measured process: the plan, the rounds and the resource monitor."""
