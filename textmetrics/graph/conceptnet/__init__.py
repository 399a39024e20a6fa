"""The store of a concept graph, and how it is built."""
