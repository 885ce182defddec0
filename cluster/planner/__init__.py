"""Clusters on paper: layouts to choose from before buying, and the file that describes a cluster. All pure."""
