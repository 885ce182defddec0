"""One module a kind of job. Each has `run`, which reads top to bottom like a runbook; `parts` holds what they share."""
