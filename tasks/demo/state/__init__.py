"""The data of the simulated lab, units and switches. It imports nothing that acts on them."""
