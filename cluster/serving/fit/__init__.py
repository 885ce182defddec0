"""Whether a model fits: its layouts, its memory, and the nodes of a cluster. docs/catalogue.md has the formulas."""
