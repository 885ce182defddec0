"""The watcher: polls every cluster's nodes, revalidates after changes, and sends alerts."""
