"""Read the entries of parameter files, and write new ones."""

import json
import struct
from collections.abc import Mapping, Sequence

from kit.core.errors import Untested
from kit.core.options import Options
from kit.core.values.parameters import ParameterFile
from kit.execution.job import Job

_ALIGNMENT = 64


def entries_of(files: Sequence[ParameterFile]) -> dict[tuple[str, str], bytes]:
    """Return the bytes of each parameter, by its scope and key."""
    if not files:
        return {}
    from iree.runtime import ParameterIndex

    entries = {}
    with Job(Options()) as job:
        for file in files:
            (job.folder / file.name).write_bytes(file.data)
            index = ParameterIndex()
            try:
                index.load(str(job.folder / file.name))
            except (RuntimeError, ValueError) as error:
                raise Untested(f"a file of parameters cannot be read: {error}") from error
            for key, entry in index.items():
                if entry.is_splat:
                    data = entry.splat_pattern * (entry.length // len(entry.splat_pattern))
                else:
                    data = bytes(entry.file_view)
                entries[file.scope, key] = data
    return entries


def as_safetensors(entries: Mapping[str, bytes]) -> bytes:
    """Return a file of these entries as plain bytes, since the program states their types."""
    header, offset = {}, 0
    for key, data in entries.items():
        span = [offset, offset := offset + len(data)]
        header[key] = {"dtype": "U8", "shape": [len(data)], "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % _ALIGNMENT)
    return b"".join([struct.pack("<Q", len(text)), text, *entries.values()])
