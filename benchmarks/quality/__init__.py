"""Agreement with human ratings, and the speed of the statistics."""
