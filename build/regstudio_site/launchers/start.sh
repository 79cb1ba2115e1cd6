#!/bin/sh
# Serves the studio to this computer alone, and opens it in the browser.
cd "$(dirname "$0")" || exit 1
# Perl comes first: on macOS, python3 may be only an offer to install developer tools.
if perl -MIO::Socket::INET -e '' 2>/dev/null; then exec perl launcher/serve.pl; fi
if command -v python3 >/dev/null; then exec python3 launcher/serve.py; fi
echo "The studio's launcher needs Perl or Python 3, and found neither. See Read me.txt." >&2
exit 1
