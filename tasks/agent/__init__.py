"""The script that runs on a node. It is sent over SSH, needs only the standard library, and judges nothing.

Imports within it are relative, because on a node the package is named `patchbay_node`.
"""
