"""A stand-in for a MikroTik CRS812, written from RouterOS's manual and owners' reports. It has met no real one."""
