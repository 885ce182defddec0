"""The checks, which judge the nodes' facts against the stored plan. A module holds one theme."""
