"""The priorities and DSCP values that nodes and switches must share for flow control (PFC)."""

PRIORITY = 3
# 26 is RoCE's by convention (traffic class 106). NCCL, perftest and most engines send 0 unless told
# otherwise, so with both in the class no program needs a setting.
DSCPS = (0, 26)
CNP_DSCP, CNP_PRIORITY = 48, 6  # the card's defaults
