"""Pure: recipes, engines, transports and launch plans."""
