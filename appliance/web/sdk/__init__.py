"""The JS SDK: its source files, and the route that serves them as one module."""
