"""Kernels on packed token arrays: layers into vectors, tokens into weighted n-grams."""
