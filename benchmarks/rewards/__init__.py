"""Rewards: speed, merged calls, the server, memory, and what exploits earn."""
