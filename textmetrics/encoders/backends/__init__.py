"""The ways to run an encoder."""
