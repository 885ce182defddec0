"""Works out whether a model fits a cluster: its layouts, its memory and the nodes."""
