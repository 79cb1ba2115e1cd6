"""The package container: a zip with a manifest of the format version and SHA-256 hashes."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec

from regstudio.base.errors import StudioError
from regstudio.base.json_limits import BYTES_PER_CHARACTER, check_json_depth
from regstudio.base.memory import require_memory
from regstudio.base.zip_files import write_zip

FORMAT_VERSION = 2  # the newest that this release reads, for models and projects alike
MANIFEST_NAME = "manifest.json"
SIGNATURE_NAME = "signature.json"
SIGNATURE_ALGORITHM = "ECDSA P-256 SHA-256"
MAX_ARCHIVE_PARTS = 5_000
MAX_MANIFEST_BYTES = 1_000_000


class CorruptPackageError(StudioError):
    """A package that fails an integrity check."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"This file is damaged or was altered: {reason}. Get a fresh copy of it.")


class _VersionHeader(msgspec.Struct):
    format: int


class Manifest(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename={"disclosed_data": "holds"}
):
    """The format version, the model id and the SHA-256 of each part, by name."""

    format: int
    id: str
    disclosed_data: list[str]  # the kinds of raw training data in the package
    parts: dict[str, str]


class Signature(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename={"key_id": "key"}):
    algorithm: str
    key_id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]  # not the key itself
    value: Annotated[bytes, msgspec.Meta(min_length=64, max_length=64)]  # r, then s


class SignedManifest(NamedTuple):
    """A manifest, its stored bytes, and any signature of those bytes, not yet verified."""

    manifest: Manifest
    text: bytes
    signature: Signature | None


def compute_sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack_archive(
    model_id: str,
    disclosed: list[str],
    parts: Mapping[str, bytes],
    format_version: int = FORMAT_VERSION,
) -> bytes:
    """Return an unsigned archive of `parts` with a new manifest."""
    hashes = {name: compute_sha256(data) for name, data in parts.items()}
    manifest = Manifest(format_version, model_id, disclosed, hashes)
    return write_archive(msgspec.json.format(msgspec.json.encode(manifest)), parts)


def write_archive(
    manifest: bytes, parts: Mapping[str, bytes], signature: Signature | None = None
) -> bytes:
    """Return the zip of the arguments. It is reproducible: no timestamp or platform is stored."""
    entries = {MANIFEST_NAME: manifest, **parts}
    if signature:
        entries[SIGNATURE_NAME] = msgspec.json.encode(signature)
    return write_zip(entries, compression_level=1)


def unpack_archive(data: bytes) -> tuple[Manifest, dict[str, bytes]]:
    signed_manifest, parts = read_archive(data)
    return signed_manifest.manifest, parts


def read_archive(data: bytes) -> tuple[SignedManifest, dict[str, bytes]]:
    """Return the manifest and the parts. Raise StudioError if the zip or a hash is invalid."""
    if not data.startswith(b"PK"):
        raise StudioError(
            "This is not a model file. Choose an .rsmodel saved by Regression Studio."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            manifest, text = _read_manifest(archive)
            signed_manifest = SignedManifest(manifest, text, _read_signature(archive))
            entries = [
                e for e in archive.infolist() if e.filename not in (MANIFEST_NAME, SIGNATURE_NAME)
            ]
            if sorted(entry.filename for entry in entries) != sorted(manifest.parts):
                raise CorruptPackageError("its parts are not those that its manifest lists")
            byte_count = sum(map(_estimate_entry_memory, entries))
            require_memory(
                byte_count, "Opening this model", "Open it on a device with more memory."
            )
            parts = {entry.filename: _read_entry(archive, entry) for entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise CorruptPackageError(f"it cannot be unpacked ({error})") from None
    for name, content in parts.items():
        if compute_sha256(content) != manifest.parts[name]:
            raise CorruptPackageError(f"the SHA-256 of {name} is not the one in its manifest")
    return signed_manifest, parts


def _read_manifest(archive: zipfile.ZipFile) -> tuple[Manifest, bytes]:
    """Return the manifest and its bytes. Raise StudioError if it is invalid or too new."""
    if MANIFEST_NAME not in archive.namelist():
        raise StudioError("This zip is not a model file: it has no manifest.")
    entry = archive.getinfo(MANIFEST_NAME)
    if entry.file_size > MAX_MANIFEST_BYTES or len(archive.infolist()) > MAX_ARCHIVE_PARTS:
        raise CorruptPackageError(
            f"it has over {MAX_ARCHIVE_PARTS:,} parts or {MAX_MANIFEST_BYTES:,} bytes of manifest"
        )
    text = _read_entry(archive, entry)
    try:
        if (version := msgspec.json.decode(text, type=_VersionHeader).format) > FORMAT_VERSION:
            raise StudioError(
                f"This model file has format {version}, and this version of Regression Studio "
                f"reads up to format {FORMAT_VERSION}. Update the studio to open it."
            )
        if version < 1:
            raise CorruptPackageError(f"there is no format {version}")
        return msgspec.json.decode(text, type=Manifest), text
    except msgspec.MsgspecError as error:
        raise CorruptPackageError(f"its manifest cannot be read ({error})") from None


def _read_signature(archive: zipfile.ZipFile) -> Signature | None:
    """Return the unverified signature, or None if the archive is unsigned."""
    if SIGNATURE_NAME not in archive.namelist():
        return None
    entry = archive.getinfo(SIGNATURE_NAME)
    if entry.file_size > MAX_MANIFEST_BYTES:
        raise CorruptPackageError(f"its signature exceeds {MAX_MANIFEST_BYTES:,} bytes")
    try:
        signature = msgspec.json.decode(_read_entry(archive, entry), type=Signature)
    except msgspec.MsgspecError as error:
        raise CorruptPackageError(f"its signature cannot be read ({error})") from None
    if signature.algorithm != SIGNATURE_ALGORITHM:
        raise CorruptPackageError(f"its signature algorithm is not {SIGNATURE_ALGORITHM}")
    return signature


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Return the content of `entry`, checking its compression method and any JSON depth."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CorruptPackageError(
            f"{entry.filename} uses unsupported compression method {entry.compress_type}"
        )
    # Reading at most `file_size` bytes bounds decompression if the header understates the size.
    with archive.open(entry) as part:
        content = part.read(entry.file_size)
    if entry.filename.endswith(".json"):
        check_json_depth(content)
    return content


def _estimate_entry_memory(entry: zipfile.ZipInfo) -> int:
    return entry.file_size * (BYTES_PER_CHARACTER if entry.filename.endswith(".json") else 3)
