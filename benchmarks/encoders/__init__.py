"""Encoder speed and memory."""
