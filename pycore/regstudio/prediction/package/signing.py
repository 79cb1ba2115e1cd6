"""ECDSA P-256 signatures of a package's manifest, which lists the hash of every other part.

The page checks the same signatures with WebCrypto, so this module is never needed in a browser.
"""

from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from regstudio.base.errors import StudioError
from regstudio.base.files import PathLike, defer_sigterm, read_file, write_file
from regstudio.prediction.package import archive
from regstudio.prediction.package.archive import Signature, SignedManifest

_ECDSA_SHA256 = ec.ECDSA(hashes.SHA256())
_SCALAR_BYTES = 32  # the size of each of the signature's scalars, r and s
_PEM, _SPKI = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo


def generate_keys(private_path: Path, public_path: Path) -> str:
    """Write a new key pair and return its id. Only the owner can read the private key file."""
    key = ec.generate_private_key(ec.SECP256R1())
    private_pem = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    # The public key is written first, so that undoing a failure never deletes a private key.
    with defer_sigterm():
        write_file(
            public_path, key.public_key().public_bytes(_PEM, _SPKI), exclusive=True, mode=0o644
        )
        try:
            write_file(private_path, private_pem, exclusive=True, mode=0o600)
        except BaseException:
            public_path.unlink()
            raise
    return compute_key_id(key.public_key())


def sign_package(package: bytes, key_file: PathLike) -> bytes:
    """Return `package` signed with the private key in `key_file`, replacing any signature."""
    try:
        key = serialization.load_pem_private_key(read_file(key_file), None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != ec.SECP256R1.name:
        raise StudioError(f"{key_file} is not a private P-256 key in PEM form, without a password.")
    signed_manifest, parts = archive.read_archive(package)
    scalars = utils.decode_dss_signature(key.sign(signed_manifest.text, _ECDSA_SHA256))
    value = b"".join(scalar.to_bytes(_SCALAR_BYTES) for scalar in scalars)
    signature = Signature(archive.SIGNATURE_ALGORITHM, compute_key_id(key.public_key()), value)
    return archive.write_archive(signed_manifest.text, parts, signature)


def load_public_key(key_file: PathLike) -> ec.EllipticCurvePublicKey:
    """Return the P-256 public key in the PEM file `key_file`, or raise StudioError."""
    try:
        key = serialization.load_pem_public_key(read_file(key_file))
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != ec.SECP256R1.name:
        raise StudioError(f"{key_file} is not a public P-256 key in PEM form. Give the .pub file.")
    return key


def to_der(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, _SPKI)


def compute_key_id(key: ec.EllipticCurvePublicKey) -> str:
    return archive.compute_sha256(to_der(key))[:16]


def require_trusted_signature(
    manifest: SignedManifest | None, key_files: Iterable[PathLike]
) -> None:
    """Raise StudioError unless `manifest` has a valid signature by a key in `key_files`."""
    keys = {compute_key_id(key): key for key in map(load_public_key, key_files)}
    if not manifest or not (signature := manifest.signature):
        raise StudioError("This model file is not signed. Ask its owner for a signed one.")
    if signature.key_id not in keys:
        raise StudioError(
            f"This model file names the key {signature.key_id} as its signer, which is not a "
            "trusted key. Ask its owner for a file signed with one that is."
        )
    scalars = map(
        int.from_bytes, (signature.value[:_SCALAR_BYTES], signature.value[_SCALAR_BYTES:])
    )
    try:
        keys[signature.key_id].verify(
            utils.encode_dss_signature(*scalars), manifest.text, _ECDSA_SHA256
        )
    except InvalidSignature:
        raise archive.CorruptPackageError("its signature does not match its contents") from None
