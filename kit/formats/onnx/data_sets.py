"""ONNX's layout for tests: folders of input_N.pb and output_N.pb, beside a data.json."""

import json
import re
from pathlib import Path
from typing import Any


class OnnxValueFiles:
    suffix = ".pb"

    def data_set(self, folder: Path, role: str) -> list[Path]:
        pattern = rf"{role}_\d+\.pb"
        files = (file for file in folder.iterdir() if re.fullmatch(pattern, file.name.lower()))
        return sorted(files, key=lambda file: int(file.stem.partition("_")[2]))

    def tolerance(self, data_set: Path) -> tuple[float, float] | None:
        match _facts_in(data_set.absolute().parent):
            case {"rtol": int() | float() as rtol, "atol": int() | float() as atol}:
                return rtol, atol
        return None

    def operator(self, folder: Path) -> str | None:
        name = _facts_in(folder).get("operator")
        return name if isinstance(name, str) else None

    def decode(self, values: list[Any], role: str, source: bytes) -> tuple[Any, ...] | None:
        from kit.formats.onnx.values import decode

        return decode(values, role, source)


def _facts_in(folder: Path) -> dict[str, Any]:
    try:
        facts = json.loads((folder / "data.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return facts if isinstance(facts, dict) else {}
