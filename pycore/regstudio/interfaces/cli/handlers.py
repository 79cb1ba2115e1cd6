"""The handler of each subcommand. A module of handlers is imported only when one of them runs."""

from collections.abc import Callable

# Keyed by subcommand. A handler takes the parsed arguments as keywords; it may return an exit code.
type Handlers = dict[str, Callable[..., int | None]]
type HandlerImporter = Callable[[], Handlers]


def import_hosting() -> Handlers:
    from regstudio.interfaces.cli import hosting

    return {"serve": hosting.run_serve, "site": hosting.run_site}


def import_inspection() -> Handlers:
    from regstudio.interfaces.cli import inspection

    return {"inspect": inspection.run_inspect, "models": inspection.run_models}


def import_training() -> Handlers:
    from regstudio.interfaces.cli import training

    return {"train": training.run_train, "compare": training.run_compare}


def import_models() -> Handlers:
    from regstudio.interfaces.cli import models

    return {
        "predict": models.run_predict,
        "export": models.run_export,
        "template": models.run_template,
        "verify": models.run_verify,
        "output": models.run_output,
        "review": models.run_review,
        "import": models.run_import,
        "calibrate": models.run_calibrate,
    }


def import_monitoring() -> Handlers:
    from regstudio.interfaces.cli import monitoring

    return {"monitor": monitoring.run_monitor}


def import_approval() -> Handlers:
    from regstudio.interfaces.cli import approval

    return {
        "describe": approval.run_describe,
        "submit": approval.run_submit,
        "decide": approval.run_decide,
        "approval": approval.run_approval,
        "report": approval.run_report,
        "keygen": approval.run_keygen,
        "sign": approval.run_sign,
    }


def import_net() -> Handlers:
    from regstudio.interfaces.cli.net import command

    return {"net": command.run_net}
