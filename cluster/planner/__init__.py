"""Plans a cluster before it is bought, and reads and writes the file that describes one."""
