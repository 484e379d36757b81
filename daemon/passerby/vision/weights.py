"""Finds a model by its name in the manifest or by its path, and checks what is shipped."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path

from passerby.errors import ModelError

MAX_MODEL_BYTES = 200_000_000


def read_weights(name: str, backend: str) -> tuple[str, bytes]:
    """The model's full name and its content."""
    package = files("passerby_models")
    manifest = json.loads(package.joinpath("manifest.json").read_bytes())
    shipped = {key: entry for key, entry in manifest.items() if entry["backend"] == backend}
    if name == "default":
        name = next(key for key, entry in shipped.items() if entry["default"])
    try:
        if name not in shipped:
            if (path := Path(name).expanduser()).stat().st_size > MAX_MODEL_BYTES:
                raise ModelError(f"model {name} is larger than the limit of 200 MB")
            return path.name, path.read_bytes()
        content = package.joinpath(shipped[name]["file"]).read_bytes()
    except OSError as error:
        raise ModelError(
            f"model {name}: {error.strerror}; expected a file, or {', '.join(shipped)}"
        ) from None
    if hashlib.sha256(content).hexdigest() != shipped[name]["sha256"]:
        raise ModelError(f"model {name} is damaged: its checksum is wrong. Install Passerby again")
    return name, content
