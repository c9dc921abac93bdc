"""Whether a page is accessible and fits its screen. $SCREENSHOTS names a folder for pictures."""

import os
from pathlib import Path

AXE = Path(__file__).parents[3] / ".ci/web/node_modules/axe-core/axe.min.js"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 640}


def check(page, name):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    for scheme, rules in [("dark", {"runOnly": "color-contrast"}), ("light", {})]:
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate("async rules => (await axe.run(rules)).violations", rules)
        faults = [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]
        assert not faults, (name, scheme)
        width = page.viewport_size["width"]
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{width}-{scheme}-{name}.png", full_page=True)
    too_wide = """[document.documentElement, ...document.querySelectorAll('.scroller, .card, nav')]
        .filter(it => it.scrollWidth > it.clientWidth).map(it => it.className)"""
    assert not page.evaluate(too_wide), name
