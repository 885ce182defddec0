"""Reads from an engine's log how far it has got with loading."""

import re

# A drafter's shards count up to 100% a second time, so a full bar does not mean ready.
_BAR = re.compile(
    r"(Loading|Capturing)[^:|]{0,60}:\s{0,4}(\d{1,3})%[^\[]{0,120}(?:\[[\d:]+<([\d:]+))?"
)
_BARS = {"Loading": "Weights", "Capturing": "CUDA graphs"}
_STAGES = {
    "Starting to load model": "Weights",
    "load_tensors:": "Weights",
    "Loading drafter model": "Drafter",
    "Model loading took": "Compiling",
    "KV cache size": "Warming up",
    "warming up the model": "Warming up",
    "Application startup complete": "First request",
    "server is listening": "First request",
}


def progress_of(line: str) -> str:
    """Return the stage that a log line shows, or nothing."""
    bars = _BAR.findall(line)
    if bars:
        what, percent, left = bars[-1]
        return f"{_BARS[what]} {percent}%" + (f", {left} left" if left.strip("0:") else "")
    return next((stage for words, stage in _STAGES.items() if words in line), "")
