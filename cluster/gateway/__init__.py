"""The gateway's rules: reading requests, choosing a copy, counting tokens and wording errors."""
