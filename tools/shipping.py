"""Writes a model file, and keeps the manifest beside it true."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from passerby.vision.fisher.sift import SIDE


def _interface(content: bytes, backend: str) -> dict[str, object]:
    if backend == "fisher":
        heads = [
            name.removesuffix("_weights")
            for name in np.load(io.BytesIO(content))
            if name.endswith("_weights")
        ]
        return {"input": f"{SIDE}x{SIDE} grey", "heads": heads}
    interpreter = Interpreter(model_content=content)
    side = interpreter.get_input_details()[0]["shape"][1]
    if backend == "ssd":
        return {"input": "BGR, sides a multiple of 32", "heads": ["score", "box", "landmarks"]}
    return {
        "input": f"{side}x{side} BGR",
        "heads": [output["name"] for output in interpreter.get_output_details()],
    }


def save_model(content: bytes, backend: str, out: Path) -> None:
    """In a folder with a manifest, the model is listed by its file's stem."""
    out.write_bytes(content)
    if not (manifest_file := out.with_name("manifest.json")).exists():
        return
    manifest = json.loads(manifest_file.read_text())
    others = [
        entry
        for name, entry in manifest.items()
        if name != out.stem and entry["backend"] == backend
    ]
    manifest[out.stem] = {
        "backend": backend,
        "default": not any(entry["default"] for entry in others),
        "file": out.name,
        "sha256": hashlib.sha256(content).hexdigest(),
        **_interface(content, backend),
    }
    manifest_file.write_text(json.dumps(dict(sorted(manifest.items())), indent=2) + "\n")
