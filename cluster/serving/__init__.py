"""Plans how a model is served: engines, transports, placement and launch plans. Does no I/O."""
