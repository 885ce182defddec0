"""What keeps the people who share a cluster out of one another's way, and tells who did what."""
