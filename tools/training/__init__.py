"""Prepares data, trains the networks and exports them as int8 TFLite files."""
