"""Trains the Fisher Vector estimator."""
