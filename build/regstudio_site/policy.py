"""The Content Security Policy and the media types of the site's files."""

import base64
import hashlib
import re
from pathlib import PurePosixPath

from regstudio_site.files import PROJECT_ROOT


def _hash_inline_script() -> str:
    """Return the CSP hash source of the inline script in index.html."""
    page = (PROJECT_ROOT / "web/index.html").read_text(encoding="utf-8")
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


CSP = "; ".join(
    [
        "default-src 'none'",
        # PyScript and Pyodide need eval.
        f"script-src 'self' 'unsafe-eval' 'wasm-unsafe-eval' {_hash_inline_script()}",
        "worker-src 'self' blob:",
        "connect-src 'self' blob:",
        "style-src 'self' 'unsafe-inline'",  # Plotly styles its elements inline.
        "img-src 'self' blob: data:",
        "font-src 'self'",
        "manifest-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
    ]
)

# Hard-coded because the system's MIME table differs between machines and can be incorrect.
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".png": "image/png",
    ".py": "text/plain; charset=utf-8",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".wasm": "application/wasm",
    ".webmanifest": "application/manifest+json",
}


def get_media_type(name: str) -> str:
    return _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
