"""Measures accuracy on the test splits, peers included."""
