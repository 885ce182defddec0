"""Pages. A view reads what is stored, or hands a form to `tasks`; it decides nothing itself."""
