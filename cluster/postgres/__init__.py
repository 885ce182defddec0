"""Django's PostgreSQL backend, made to keep the promises that the panel's code has from SQLite."""
