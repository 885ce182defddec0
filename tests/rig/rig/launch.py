#!/usr/bin/python3 -S
"""Runs the stand-in that has the name by which this file is called.

Python caches the bytecode of what it imports but not of a script, and a node runs these tools hundreds of times.
"""

import sys

MODULES = {"gb10-hardware": "hardware", "ib_write_bw": "perftest", "ib_write_lat": "perftest"}

__import__(MODULES.get(sys.argv[0].rpartition("/")[2], "tools")).start()
