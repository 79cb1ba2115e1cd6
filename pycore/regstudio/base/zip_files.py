"""Reproducible zip archives: entries carry no timestamp and do not depend on the platform."""

import io
import zipfile
from collections.abc import Mapping

_MS_DOS, _UNIX = 0, 3  # values of `create_system`; extractors apply modes only from Unix entries


def write_zip(
    entries: Mapping[str, bytes], compression_level: int, modes: Mapping[str, int] | None = None
) -> bytes:
    """Return a zip archive of `entries`, in iteration order.

    `compression_level` 0 stores them uncompressed. `modes` maps each name to its Unix `st_mode`.
    """
    method = zipfile.ZIP_DEFLATED if compression_level else zipfile.ZIP_STORED
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = _UNIX if modes else _MS_DOS
            if modes:
                entry.external_attr = modes[name] << 16
            archive.writestr(entry, content, method, compression_level)
    return buffer.getvalue()
