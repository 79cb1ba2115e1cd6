"""The built site, served by nginx with default media types and by the zip's launcher."""

import socket
import subprocess
import time
import zipfile

from engines import drivers
from engines.selenium_page import SeleniumPage
from regstudio.data.examples import CONCRETE
from regstudio_site import build_archive

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    include /etc/nginx/mime.types;
    default_type application/octet-stream;
    access_log off;
    gzip on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root www; }}
}}"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def check_offline_visit(command, port, url_path, download_directory, **popen_options):
    """Serve the site with `command`, open it, stop the server, reload and read a table."""
    with (
        subprocess.Popen(command, **popen_options) as server,
        drivers.launch_firefox(download_directory) as driver,
    ):
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.1)
            page = SeleniumPage(driver, download_directory, f"http://127.0.0.1:{port}{url_path}")
            page.wait_for_text("Ready for offline use")
        finally:
            server.terminate()
        page.reload_document()
        page.set_input_file("Training data", CONCRETE.path)
        page.wait_for_text("Columns")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_nginx_serves_path_with_space_and_no_trailing_slash(site, tmp_path):
    port = find_free_port()
    (tmp_path / "www").mkdir()
    (tmp_path / "www/our studio").symlink_to(site)
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    nginx = drivers.find_program("nginx", "/usr/sbin/nginx")
    command = [nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    check_offline_visit(command, port, "/our%20studio", tmp_path)


def test_zip_launcher_serves_site(tmp_path):
    port = find_free_port()
    build_archive(tmp_path / "studio.zip")
    with zipfile.ZipFile(tmp_path / "studio.zip") as archive:
        archive.extractall(tmp_path)
    site_directory = tmp_path / "regression-studio"
    (site_directory / "launcher/port.txt").write_text(str(port))
    # With this PATH, the launcher finds no browser to open.
    command = [drivers.find_program("perl"), "launcher/serve.pl"]
    check_offline_visit(
        command, port, "/", tmp_path, cwd=site_directory, env={"PATH": str(site_directory)}
    )
