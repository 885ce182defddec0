"""How people and scripts reach the panel."""
