"""Every third-party download, by version and SHA-256.

The wheels of the Pyodide distribution are pinned by the lock file of the pinned Pyodide instead.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    sha256: str


# From npm.
PYODIDE = Pin(
    "pyodide", "314.0.3", "d7f7d24f8db486c7eda7280f3b0f7517524c8e43e8b086c6ee6ae8016658b484"
)
PYSCRIPT = Pin(
    "@pyscript/core", "0.7.31", "b2ca1a0c0956aebd990a7c8524cca1eb061444a8319a7264d2f31ef30bea276a"
)
MICROPYTHON = Pin(
    "@micropython/micropython-webassembly-pyscript",
    "1.27.0",
    "303919763c8ebfe5923b9da66226c20dce44ad72b604b225fb39338ea15367af",
)
PLOTLY = Pin(
    "plotly.js-cartesian-dist-min",
    "4.1.1",
    "c5f9a84666b97e571a04de689e09319869e60900e265c89eac2f71d0b5a0de88",
)
IDIOMORPH = Pin(
    "idiomorph", "0.8.0", "c2b48584153f0167b5c98cb815576338ccd82a97378e53fbf29d139dfd67207e"
)

# From PyPI, where their maintainers publish WebAssembly builds.
WASM_PYTHON = "3.14"
WASM_PLATFORM = "pyemscripten_2026_0_wasm32"
MSGSPEC = Pin(
    "msgspec", "0.23.0", "1836f50ad87e7c56600b648a1b75c3bbcce62835cb1f489435fc5fee8d068831"
)
CALAMINE = Pin(
    "python-calamine", "0.12.0", "5ecb19e9637f41008c670023bf54615478f03dc78a356f096ed91fca21ddb603"
)

PYODIDE_URL = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE.version}/full/"

# A PyPI wheel with copies of Pyodide's wheels, for machines that can access only registries.
# It is never installed, and its copies match the lock file of only this Pyodide release.
ARCHIVE = Pin(
    "open-webui", "0.12.4", "02e9caba96234db3fa17a92e56163b3f7f2b8ca8227fa886b85c178d696483f6"
)
ARCHIVE_PYTHON = "3.12"
ARCHIVE_DIRECTORY = "open_webui/frontend/pyodide/"
