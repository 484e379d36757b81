"""The Fisher Vector estimator of Seidenari et al., in NumPy and OpenCV."""
