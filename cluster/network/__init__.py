"""Pure: wiring, address plans and network changes."""
