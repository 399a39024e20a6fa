"""Token ids to token vectors."""
