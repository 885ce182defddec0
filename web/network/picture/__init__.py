"""The drawing of a cluster. Both modules are pure."""
