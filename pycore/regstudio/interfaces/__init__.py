"""The Python API, the command-line interface and the bridge to the page."""
