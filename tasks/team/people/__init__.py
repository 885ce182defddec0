"""Who may use the panel: accounts, invitations, roles, passwords, sessions and tokens."""
