"""The kinds of job that repair, reboot and update nodes."""
