"""The page: the files of web/, and the libraries and data that it loads."""

import ast
import fnmatch
import gzip
import json

from regstudio_site import pins
from regstudio_site.downloads import fetch_npm_package
from regstudio_site.editions import Edition
from regstudio_site.files import PROJECT_ROOT, Files, prefix_paths, read_directory
from regstudio_site.policy import CSP
from regstudio_site.runtime import CORE_DIRECTORY

UI_ENTRY = "ui/main.py"

UI_BUNDLE = "ui.bundle"
INTERPRETER_PATH = "vendor/micropython/micropython.js"

# The files that PyScript loads at startup when its plugins are disabled.
PYSCRIPT_FILES = ("core.js", "core-*.js", "error-*.js")
# Each plugin would add an HTTP request, and "error" would display tracebacks on the page.
_PLUGINS = "codemirror deprecations-manager donkey error py-editor py-game py-terminal"
_DISABLED_PLUGINS = {"plugins": [f"!{name}" for name in _PLUGINS.split()]}
# PyScript also loads the plugins for Pyodide scripts, though the page has none.
_PYODIDE_CONFIG = f"  <py-config hidden>{json.dumps(_DISABLED_PLUGINS)}</py-config>\n  "


def build_page_files(edition: Edition) -> Files:
    """Return the page's static files, UI bundle, examples, bundled models and libraries."""
    web_files = read_directory(PROJECT_ROOT / "web")
    ui_files = {name: web_files[name] for name in fnmatch.filter(web_files, "ui/*.py")}
    files = {
        name: web_files[name] for name in web_files if name not in ui_files or name == UI_ENTRY
    }
    libraries = prefix_paths("vendor", _fetch_libraries())
    files["index.html"] = (
        web_files["index.html"]
        .replace(b"{{csp}}", CSP.encode())
        .replace(b"</head>", _render_preload_links(libraries).encode() + b"</head>")
        .replace(b"</body>", _PYODIDE_CONFIG.encode() + b"</body>")
    )
    files[UI_BUNDLE] = _build_ui_bundle(
        select_ui_modules(ui_files, edition) | {"ui/site.json": edition.build_page_config()}
    )
    files["pyscript.json"] = _build_pyscript_config()
    files |= {
        f"examples/{path.name}": path.read_bytes()
        for path in CORE_DIRECTORY.glob("data/examples/*.csv")
    }
    return edition.select_files(files) | edition.build_model_files() | libraries


def select_ui_modules(ui_files: Files, edition: Edition) -> Files:
    """Return the modules in `ui_files` that the shell of `edition` imports transitively."""
    excluded_shell = "ui/shell.py" if edition.is_predict_only else "ui/predict_shell.py"
    pending = [UI_ENTRY]
    visited = set(fnmatch.filter(ui_files, "*/__init__.py"))
    while pending:
        if (name := pending.pop()) in ui_files and name not in visited and name != excluded_shell:
            visited.add(name)
            for node in ast.walk(ast.parse(ui_files[name])):
                if isinstance(node, ast.ImportFrom) and node.module:
                    path = node.module.replace(".", "/")
                    pending += [f"{path}.py", *(f"{path}/{alias.name}.py" for alias in node.names)]
    return {name: ui_files[name] for name in visited}


def _build_ui_bundle(ui_files: Files) -> bytes:
    """Return a gzipped JSON mapping from path to text, with the UI modules and the catalogue.

    glue.js unpacks it, because MicroPython is slow to open an archive.
    """
    from regstudio.interfaces.bridge import catalogue

    texts = {name: ui_files[name].decode() for name in sorted(ui_files)}
    for name, section in json.loads(catalogue.serialize_catalog()).items():
        texts[f"ui/declared/{name}.json"] = json.dumps(section, separators=(",", ":"))
    return gzip.compress(json.dumps(texts).encode(), mtime=0)


def _render_preload_links(libraries: Files) -> str:
    """Return preload links for the startup files, which the browser otherwise fetches serially."""
    modules = [name for name in libraries if name.endswith(".js") and "plotly" not in name]
    preloaded = ["pyscript.json", INTERPRETER_PATH.replace(".js", ".wasm"), UI_BUNDLE, UI_ENTRY]
    links = [f'<link rel="modulepreload" href="{name}" />' for name in sorted(modules)]
    links += [f'<link rel="preload" href="{name}" as="fetch" crossorigin />' for name in preloaded]
    return "".join(f"  {link}\n  " for link in links)


def _build_pyscript_config() -> bytes:
    config = {"interpreter": f"./{INTERPRETER_PATH}"} | _DISABLED_PLUGINS
    return json.dumps(config, indent=1).encode()


def _fetch_libraries() -> Files:
    """Return the page's third-party JavaScript and WebAssembly files, by path under vendor/."""
    pyscript, micropython = fetch_npm_package(pins.PYSCRIPT), fetch_npm_package(pins.MICROPYTHON)
    return {
        "plotly.min.js": fetch_npm_package(pins.PLOTLY)["plotly-cartesian.min.js"],
        "idiomorph.js": fetch_npm_package(pins.IDIOMORPH)["dist/idiomorph.esm.js"],
        "micropython/micropython.js": micropython["micropython.mjs"],
        "micropython/micropython.wasm": micropython["micropython.wasm"],
    } | {
        name.replace("dist/", "pyscript/"): pyscript[name]
        for pattern in PYSCRIPT_FILES
        for name in fnmatch.filter(pyscript, f"dist/{pattern}")
    }
