"""Who may use the panel, and by what proof. Pages, the API and the command line share these functions."""
