"""Anonymous audience measurement for digital signs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from passerby.app import Pipeline

__all__ = ["Pipeline"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # On demand, so that `passerby report` and `listen` start without OpenCV.
    if name == "Pipeline":
        return import_module("passerby.app").Pipeline
    raise AttributeError(name)
