"""Aggregates in SQLite: keeping them, sending them and showing them."""
