"""The jobs that find, add and remove nodes, and install the panel's key."""
