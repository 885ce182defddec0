"""The jobs that find cables, apply or roll back addresses, and change PFC or the switches."""
