"""The counting metrics against their peers."""
