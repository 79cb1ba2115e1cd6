"""The builder and local server of the self-contained static site."""

from regstudio_site.archive import build_archive
from regstudio_site.editions import Edition
from regstudio_site.server import serve_site
from regstudio_site.site import build_site

__all__ = ["Edition", "build_archive", "build_site", "serve_site"]
