"""`ValidateOutput`: what a validation job stores besides its findings."""

from tasks.jobs.output import JobOutput, Json


class ValidateOutput(JobOutput):
    bandwidth: list[Json] = []  # stored by every full validation, even if it is empty
    load: list[Json] = []
    ports: list[Json] = []
    changes: list[str] = []  # since the baseline
    baseline: Json | None = None
    thinned: bool = False  # its details were removed for their age
