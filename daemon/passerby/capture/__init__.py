"""Cameras, streams, pipes and files."""
