"""The Docker and systemd commands that start, watch and remove a model's ranks."""
