"""Checks of the links' speed: bandwidth, lost packets and congestion."""
