"""The site's build-time configuration. See regstudio_site.editions."""

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

with open("ui/site.json") as _file:  # noqa: PTH123
    _config = json.load(_file)

PREDICT_ONLY: bool = _config["edition"] == "predict"
REQUIRE_SIGNATURE: bool = _config["require_signature"]
TRUSTED_KEYS: "dict[str, dict[str, Any]]" = _config["keys"]  # by id: name and spki
BUNDLED_MODELS: "list[list[str]]" = _config["models"]  # (id, URL) pairs
