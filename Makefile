PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALLED := .venv/.installed
TOOLS_INSTALLED := .venv/.tools-installed

PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt \
	--build-constraint constraints.txt
APT_INSTALL := [ -w /var/lib/dpkg ] && grep -qx ID=debian /etc/os-release \
	&& apt-get update -qq && apt-get install -y -qq
POWERSHELL := $(abspath .venv/powershell)
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: run test lint format site soak engines bench docs browser test-programs constraints

run: $(INSTALLED)
	$(BIN)/regstudio serve --port $(PORT)

# The tests already run side by side, so threads inside them would only compete.
test soak: export OPENBLAS_NUM_THREADS = 1
test soak: export OMP_NUM_THREADS = 1
test soak: export PATH := $(PATH):$(POWERSHELL)/bin
test: $(TOOLS_INSTALLED)
	$(MAKE) --jobs 3 lint site test-programs
	$(PYTEST) -m "not soak"

lint: $(TOOLS_INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

format: $(TOOLS_INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

site: $(INSTALLED)
	$(BIN)/regstudio site site

soak: $(TOOLS_INSTALLED) test-programs
	$(PYTEST) -m soak

# Firefox, WebKitGTK and nginx. Debian has all that they need but geckodriver.
ENGINE_TOOLS := $(abspath .venv/engines)
engines: export PATH := $(PATH):/usr/sbin:$(ENGINE_TOOLS)/bin
engines: export SE_OFFLINE = true
engines: $(TOOLS_INSTALLED)
	@{ command -v WebKitWebDriver && command -v Xvfb && command -v nginx \
	   && { command -v firefox-esr || command -v firefox; }; } >/dev/null \
	|| { $(APT_INSTALL) firefox-esr webkit2gtk-driver xvfb nginx-light; } \
	|| { echo "Install Firefox, WebKitGTK's driver, Xvfb and nginx: see docs/browsers.md"; exit 1; }
	@command -v geckodriver >/dev/null \
	|| micromamba create -qy -p "$(ENGINE_TOOLS)" -c conda-forge geckodriver \
	|| { echo "Put geckodriver on PATH, or install micromamba: see docs/browsers.md"; exit 1; }
	$(BIN)/pytest tests/engines/check_*.py

# PEER is a folder with Local Regression Studio. Without it, the comparisons with it are left out.
BENCH := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python tests/benchmarks
bench: $(TOOLS_INSTALLED) browser
	$(BENCH)/download.py
	$(BENCH)/page.py
	$(BENCH)/models.py $(if $(PEER),--peer "$(PEER)")
	$(if $(PEER),$(BENCH)/peer_page.py --peer "$(PEER)",@echo "No PEER: its page is not timed.")
	$(BENCH)/spread.py
	$(BENCH)/reading.py
	$(BENCH)/operations.py

docs: $(INSTALLED)
	$(BIN)/python -m regstudio_site.reference

# Chromium is Debian's where apt may install it, and Playwright's own elsewhere.
browser: $(TOOLS_INSTALLED)
	@[ -n "$$CHROMIUM" ] || command -v chromium >/dev/null \
	|| { $(APT_INSTALL) chromium; } || $(BIN)/playwright install chromium

# LibreOffice evaluates the exported formula and opens the written CSV files. PowerShell runs the
# Windows launcher. Outside CI, a program that cannot be installed only skips its tests.
test-programs: browser
	@command -v soffice >/dev/null || { $(APT_INSTALL) libreoffice-calc-nogui; } \
	|| { echo "LibreOffice (soffice) is not on PATH, so its tests are skipped."; [ -z "$$CI" ]; }
	@command -v pwsh >/dev/null || [ -x "$(POWERSHELL)/bin/pwsh" ] \
	|| micromamba create -qy -p "$(POWERSHELL)" -c conda-forge powershell >/dev/null \
	|| { echo "PowerShell (pwsh) is not on PATH, so its test is skipped."; [ -z "$$CI" ]; }

# Pin the latest release of every library, from a new environment.
constraints:
	$(PYTHON) -m venv --clear --upgrade-deps .venv/latest
	.venv/latest/bin/pip install --quiet --only-final :all: '.[test]' hatchling editables
	{ echo "# The development environment. Written by \`make constraints\`."; \
	  .venv/latest/bin/pip list --format freeze --exclude regstudio --exclude pip; } > constraints.txt
	rm -r .venv/latest

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable .
	touch $@

$(TOOLS_INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[test]'
	touch $(INSTALLED) $@
