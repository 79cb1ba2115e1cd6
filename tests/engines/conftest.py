"""Fixtures for `make engines`. The files are named check_*.py, so `make test` skips them."""

from browser.conftest import serve_directory, server, site

__all__ = ["serve_directory", "server", "site"]
