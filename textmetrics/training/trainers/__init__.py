"""Training loops that several recipes share."""
