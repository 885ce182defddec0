"""The simulated network: links, netplan, and the way that a packet takes."""
