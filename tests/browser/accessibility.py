"""Layout checks at several viewport sizes, and axe-core checks in both colour schemes."""

from regstudio_site.downloads import fetch_npm_package
from regstudio_site.pins import Pin

AXE = Pin("axe-core", "4.14.1", "e6b0ce02b84d892e2e33e403485e7f3d6c29e2be6df65daf44d89ba564139745")
VIEWPORT_SIZES = [(360, 740), (390, 844), (768, 1024), (740, 360), (844, 390), (1024, 768)]
MIN_TOUCH_TARGET_PIXELS = 44
AXE_SCRIPT = """async (options) =>
    (await axe.run({exclude: ["x-plot"]}, options)).violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes[0].html}`)"""
# Inline links are exempt, since the line sets their height. A checkbox's hit target is its label.
SMALL_CONTROLS_SCRIPT = """(minPixels) =>
    [...document.querySelectorAll("a, button, input, select, summary")]
    .filter((control) => control.checkVisibility() && !control.matches("p a, li a, td a"))
    .filter((control) => {
        const hitTarget = control.closest("label, .picker") ?? control;
        const {width, height} = hitTarget.getBoundingClientRect();
        return Math.min(width, height) < minPixels - 0.5;
    }).map((control) => control.outerHTML.slice(0, 80))"""
LAYOUT_SCRIPT = """() => ({
    width: document.documentElement.scrollWidth,
    bar: document.querySelector("#bar")?.offsetHeight ?? 0,
})"""


def find_accessibility_errors(page, page_name):
    """Return the distinct layout, touch-target and axe-core errors, prefixed with `page_name`."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(fetch_npm_package(AXE)["axe.min.js"].decode())
    errors = []
    for width, height in VIEWPORT_SIZES:
        page.set_viewport_size({"width": width, "height": height})
        # Plots resize asynchronously, and must not widen the page in the meantime.
        layout = page.evaluate(LAYOUT_SCRIPT)
        if layout["width"] > width or layout["bar"] > height / 5:
            errors.append(f"{layout} at {width}×{height}")
        errors += page.evaluate(SMALL_CONTROLS_SCRIPT, MIN_TOUCH_TARGET_PIXELS)
    options = {"resultTypes": ["violations"]}
    for scheme, size in (("dark", VIEWPORT_SIZES[-1]), ("light", VIEWPORT_SIZES[0])):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(color_scheme=scheme)
        if scheme == "dark":
            errors += page.evaluate(AXE_SCRIPT, options | {"runOnly": ["color-contrast"]})
        else:
            errors += page.evaluate(AXE_SCRIPT, options)
    return [f"{page_name}: {error}" for error in dict.fromkeys(errors)]
