"""What a cluster was like, and what has changed since."""
