"""People, their roles and tokens, and how they share clusters: reservations, notes, audit log."""
