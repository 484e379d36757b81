"""The settings, a module for each part of the daemon."""
