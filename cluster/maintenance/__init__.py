"""Rules for updates: which are available, how they are installed, and whether they did harm."""
