"""Models bundled with the site. They are stored like any other, to persist their records."""

import js

from ui import operations, site
from ui.browser import generate_key
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload
from ui.renderer import UserFacingError

_KEY_PREFIX = "built-in-"


class BundledModelLoader:
    def __init__(self) -> None:
        self.is_loading = bool(site.BUNDLED_MODELS)
        self.errors: list[dict[str, object]] = []

    async def load_models(self) -> None:
        for model_id, url in reversed(site.BUNDLED_MODELS):
            try:
                await _load_model(_KEY_PREFIX + model_id, url)
            except UserFacingError as error:
                self.errors.append(error.details)
        self.is_loading = False


async def _load_model(key: str, url: str) -> None:
    """Download and store the model at `url`, unless its current version is already stored."""
    entry = next((entry for entry in model_store.entries if entry.key == key), None)
    if entry and is_bundled(entry):
        return
    try:
        response = await js.fetch(url)
        package = response.ok and await response.blob()
    except Exception:
        package = None
    if not package:
        raise UserFacingError({"message": "This site's model could not be downloaded. Reload it."})
    card, _ = await operations.OPEN_MODEL.send_request(
        {"model": Upload(generate_key(), url, package)}
    )
    card["address"] = url
    if entry:
        await entry.replace_package(card, package, entry.package)
    model_store.selected = entry or await model_store.add_model(key, card, package, project_key="")


def is_bundled(entry: ModelEntry) -> bool:
    return entry.card.get("address") in [url for _, url in site.BUNDLED_MODELS]


def is_withdrawn(entry: ModelEntry) -> bool:
    """Return whether `entry` was bundled with an earlier version of the site but not this one."""
    return entry.key.startswith(_KEY_PREFIX) and not is_bundled(entry)


bundled_loader = BundledModelLoader()
