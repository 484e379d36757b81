"""Adapters for sign players: a small format on top of a shared transport."""
