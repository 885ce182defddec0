"""Works out which cables are plugged in, and which to add or move."""
