"""Everything that acts on a cluster: jobs, SSH sessions, the watcher and the demo."""
