"""The program that runs an agent in a child process or a container.

It is copied there under another name, so it imports only itself (relatively), the standard library and NumPy.
"""
