"""Pure: what a benchmark asks, how the answers are counted, and how two runs compare."""
