"""Works out which images and model files a launch needs, and how they reach its nodes."""
