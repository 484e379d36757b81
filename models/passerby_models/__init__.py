"""Passerby's trained weights. `manifest.json` lists them, and `cards/` describes them."""
