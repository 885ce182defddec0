"""Changes which model runs: draining, replacing, schedules and loading on request."""
