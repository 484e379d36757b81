"""Measures CPU time, latency, memory and tracking quality, peers included."""
