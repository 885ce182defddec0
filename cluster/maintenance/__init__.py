"""Updates, without I/O: what is on offer, how it is installed, and whether it did harm."""
