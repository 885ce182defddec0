"""Sends alerts through Apprise or a webhook, and stores notices that pages show to one person."""
