"""Site editions: the full studio or prediction only, with bundled models and trusted keys."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regstudio.base.errors import StudioError
from regstudio.base.files import read_file
from regstudio_site.cache import compute_sha256
from regstudio_site.files import Files

if TYPE_CHECKING:
    from regstudio.interfaces.api.model import Model

# Paths that the predict edition excludes.
_TRAINING_PATTERNS = """
    regstudio/models/* regstudio/training/* regstudio/base/parallel/* regstudio/review/report/*
    regstudio/data/examples/* regstudio/interfaces/cli/*
    regstudio/interfaces/api/functions.py regstudio/interfaces/api/run.py
    regstudio/interfaces/api/option_help.py
    regstudio/interfaces/bridge/training.py regstudio/interfaces/bridge/approval.py
    regstudio/interfaces/bridge/project*.py
    examples/*
"""


@dataclass(frozen=True)
class Edition:
    """The build configuration of a site."""

    name: str = "studio"
    packages: Sequence[Path] = ()
    trusted_keys: Sequence[Path] = ()  # public keys
    require_signature: bool = False

    def __post_init__(self) -> None:
        if self.require_signature and not self.trusted_keys:
            raise StudioError("A site that requires a signature needs at least one trusted key.")
        if self.packages and not self.is_predict_only:
            raise StudioError("Only the predict edition can have a model built into it.")

    @property
    def is_predict_only(self) -> bool:
        return self.name == "predict"

    def select_files(self, files: Files) -> Files:
        """Return the subset of `files` that this edition ships."""

        def matches_any(name: str, patterns: str) -> bool:
            return any(fnmatch(name, pattern) for pattern in patterns.split())

        if not self.is_predict_only:
            return files
        return {name: files[name] for name in files if not matches_any(name, _TRAINING_PATTERNS)}

    @cached_property
    def models(self) -> list[Model]:
        """The models to bundle, each validated against the site's approval and signature policy."""
        from regstudio.interfaces.api.model import Model

        models: dict[str, Model] = {}
        for path in self.packages:
            try:
                model = Model.from_bytes(read_file(path))
                model.require(self.trusted_keys if self.require_signature else None, approval=True)
            except StudioError as error:
                raise StudioError(f"{path} cannot be built in. {error.message}") from None
            if models.setdefault(model.id, model) is not model:
                raise StudioError(f"{path} is a second file of the model {model.id}. Give one.")
        return list(models.values())

    def build_model_files(self) -> Files:
        return {_build_model_path(model): model.to_bytes() for model in self.models}

    def build_page_config(self) -> bytes:
        """Return the JSON configuration that web/ui/site.py reads."""
        from regstudio.prediction.package import signing

        keys = [(path.stem, signing.load_public_key(path)) for path in self.trusted_keys]
        return json.dumps(
            {
                "edition": self.name,
                "keys": {
                    signing.compute_key_id(key): {"name": name, "spki": list(signing.to_der(key))}
                    for name, key in keys
                },
                "require_signature": self.require_signature,
                "models": [[model.id, _build_model_path(model)] for model in self.models],
            }
        ).encode()


def _build_model_path(model: Model) -> str:
    return f"models/{compute_sha256(model.to_bytes())[:16]}.rsmodel"


STUDIO_EDITION = Edition()
