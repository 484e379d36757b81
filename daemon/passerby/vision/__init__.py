"""Detectors and estimators."""
