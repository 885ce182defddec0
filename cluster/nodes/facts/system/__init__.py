"""Parses a node's system facts: GPU, memory, kernel, clock and NCCL settings."""
