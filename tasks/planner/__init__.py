"""Creates clusters from plans and cluster files, and exports them."""
