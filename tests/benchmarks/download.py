"""Download size of a first visit, from a server that compresses every compressible file.

python tests/benchmarks/download.py
"""

import gzip
from collections import Counter

from markdown_table import print_header, print_row

from regstudio_site import Edition
from regstudio_site.site import build_site_files


def measure_download_sizes(edition):
    """Return the download size of `edition` in megabytes, by part and in total."""
    megabytes = Counter()
    for name, content in build_site_files(edition).items():
        directory, _, file_name = name.partition("/")
        is_bundle = directory == "runtime" and file_name.endswith(".bin")
        part = (
            file_name.rpartition("-")[0].removeprefix("core-")
            if is_bundle
            else "page, plots and manual"
        )
        compressed_mb = min(len(content), len(gzip.compress(content))) / 1e6
        megabytes[part] += compressed_mb
        megabytes["all, compressed"] += compressed_mb
        megabytes["all, from a server that does not compress"] += len(content) / 1e6
    return megabytes


def main():
    studio = measure_download_sizes(Edition("studio"))
    predict = measure_download_sizes(Edition("predict"))
    print_header("Download (MB)", "Studio", "Predict edition")
    for part in sorted(studio, key=studio.get):
        print_row(part, f"{studio[part]:.2f}", f"{predict[part]:.2f}" if predict[part] else "–")


if __name__ == "__main__":
    main()
