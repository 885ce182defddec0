"""Works out how a cluster stands from what is stored, for pages, the API and metrics."""
