"""One module of adapters per rival.

Each is the fastest version we know how to write. It gets its inputs in the container and type
that it prefers, converted outside the timing, and hand-written rivals validate nothing.
"""
