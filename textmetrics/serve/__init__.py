"""The server of scores and rewards."""
