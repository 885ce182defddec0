"""Sends alerts through Apprise or a webhook, and keeps notices for single people."""
