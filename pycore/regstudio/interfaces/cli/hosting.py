"""`regstudio serve` and `regstudio site`."""

from collections.abc import Sequence
from pathlib import Path

import regstudio_site
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list
from regstudio.base.notes import Fix
from regstudio.interfaces.cli.printing import print_stdout


def run_serve(port: int) -> None:
    regstudio_site.serve_site(port)


def run_site(
    output_directory: Path | None,
    edition: str = "studio",
    package: Sequence[Path] = (),
    trust: Sequence[Path] = (),
    require_signature: bool = False,
    zipped: bool = False,
    publish_rows: bool = False,
) -> None:
    """Build the static site in `output_directory`, or as a zip archive if `zipped`."""
    site_edition = regstudio_site.Edition(edition, package, trust, require_signature)
    for model in site_edition.models:
        if "training rows" in model.training_data_held and not publish_rows:
            raise StudioError(
                f"The model {model.record.name} holds training rows, which anyone who can reach "
                "the site could read. Train it with the automatic model, which stores none.",
                Fix("Publish the rows", {"publish_rows": True}),
            )
    if zipped:
        archive = Path(str(output_directory or "regression-studio").removesuffix(".zip") + ".zip")
        regstudio_site.build_archive(archive, site_edition)
        destination_text = (
            f"{archive}. Unpack it on the other computer, and open its Start file there."
        )
    elif output_directory:
        regstudio_site.build_site(output_directory, site_edition)
        destination_text = f"{output_directory}. Any static web server can serve it."
    else:
        raise StudioError("Name a directory to write the site to, such as: regstudio site public")
    for model in site_edition.models:
        disclosed_data = format_list(model.training_data_held)
        print_stdout(
            f"Anyone who can reach the site can download the model {model.record.name}"
            + (f", which holds {disclosed_data}." if disclosed_data else ".")
        )
    edition_label = "predict edition" if site_edition.is_predict_only else "studio"
    print_stdout(f"Wrote the {edition_label} to {destination_text}")
