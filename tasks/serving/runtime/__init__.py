"""Acts on a model's ranks on the nodes: containers, logs, firewall, proxy and memory guard."""
