"""The agent: the script that runs on a node, reads its facts and makes changes on request.

It is sent over SSH, needs only the standard library, and judges nothing. Imports within it are
relative, because on a node the package is named `patchbay_node`. A copy stays on nodes for the
guard, so its modules and operations keep their names.
"""
