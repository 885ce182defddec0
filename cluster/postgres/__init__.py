"""Django's PostgreSQL backend, changed to behave as the panel's code expects from SQLite."""
