"""Works out how far the cables and addresses of a cluster are set up, and what comes next."""
