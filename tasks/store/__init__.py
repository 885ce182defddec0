"""The program that measures, downloads and copies large files on a node, in a process of its own.

Like `tasks.agent`, it is sent over SSH and needs only the standard library.
"""
