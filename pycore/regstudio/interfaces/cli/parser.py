"""The argument parser. Flags that are not passed are omitted from the parsed namespace."""

import argparse
from collections.abc import Callable
from pathlib import Path

from regstudio.base.version import __version__
from regstudio.data.options import ReaderOptions
from regstudio.exchange.exporters import EXPORT_FORMATS
from regstudio.interfaces.cli import handlers
from regstudio.interfaces.cli.file_arguments import add_output, add_overwrite_flag
from regstudio.interfaces.cli.flags import KeyValueAction, add_flags, parse_list
from regstudio.prediction.approval.options import (
    ACTION_LABELS,
    AcceptanceCriteria,
    Decision,
    Purpose,
    SchemaOptions,
)
from regstudio.prediction.options.run import RUN_GROUPS, SETUP_GROUPS, IntervalOptions
from regstudio.prediction.options.split import PARTS
from regstudio.review import ALL_SECTIONS
from regstudio.review.monitoring.options import ColumnRoles, TriggerOptions

Parser = argparse.ArgumentParser
_IN_PLACE = "the model file itself"


def build_parser() -> Parser:
    """Return the parser. Each subcommand sets `handler` to (handler importer, subcommand name)."""
    parser = Parser(prog="regstudio", description="Models with true error bars, from a table.")
    parser.add_argument("--version", action="version", version=f"regstudio {__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, import_handlers: handlers.HandlerImporter, help: str, *, json: bool = False
    ) -> Parser:
        subparser = subcommands.add_parser(
            name, help=help, description=help, argument_default=argparse.SUPPRESS
        )
        subparser.set_defaults(handler=(import_handlers, name))
        if json:
            subparser.add_argument("--json", action="store_true", help="Print JSON.")
        return subparser

    _add_hosting_commands(add_command)

    inspect = add_command(
        "inspect",
        handlers.import_inspection,
        "Show how a table is read, and its faults.",
        json=True,
    )
    _add_table_arguments(inspect)
    inspect.add_argument("--target", metavar="COLUMN", help="Also check the features against it.")

    models = add_command(
        "models", handlers.import_inspection, "List the models, or the settings of one."
    )
    models.add_argument("model", nargs="?", default=None)

    train = add_command("train", handlers.import_training, "Train one model.", json=True)
    train.add_argument("--model", metavar="ID", help="See `regstudio models`. Default: auto.")
    train.add_argument(
        "--set",
        dest="settings",
        action=KeyValueAction,
        metavar="KEY=VALUE",
        help="A setting of the model.",
    )
    add_output(train, "M.rsmodel", help="Save the model.")
    train.add_argument(
        "--continue", dest="parent", metavar="M.rsmodel", type=Path, help="Train this network on."
    )
    train.add_argument(
        "--estimate", action="store_true", help="Print the time and memory, and do not train."
    )
    _add_training_arguments(train)

    compare = add_command(
        "compare", handlers.import_training, "Train several models on one split.", json=True
    )
    compare.add_argument(
        "--models", type=parse_list, metavar="A,B,…", help="Default: all but auto."
    )
    add_output(compare, "DIR", dest="output_directory", help="Save the models and scores.csv.")
    _add_training_arguments(compare)

    review = add_command(
        "review", handlers.import_models, "Diagnose and explain a model.", json=True
    )
    review.add_argument("package", metavar="M.rsmodel", type=Path)
    review.add_argument("--section", choices=ALL_SECTIONS, help="Default: all.")
    review.add_argument("--output", metavar="TARGET", help="Of a network with several.")
    review.add_argument("--part", choices=PARTS)
    review.add_argument("--feature", metavar="COLUMN")
    review.add_argument("--group-by", metavar="COLUMN")
    _add_training_table(review)

    predict = add_command(
        "predict", handlers.import_models, "Add predictions to the rows of a file."
    )
    predict.add_argument("package", metavar="M.rsmodel", type=Path)
    _add_input_arguments(predict)
    add_output(predict, "OUT.csv", help="Default: standard output.")
    add_flags(predict, "intervals", [IntervalOptions])
    _add_requirement_flags(predict)
    _add_withdrawn_flag(predict)

    help_text = "Score a model on later outcomes. The exit status is 3 if a trigger fires."
    monitor = add_command("monitor", handlers.import_monitoring, help_text, json=True)
    monitor.add_argument(
        "--model", metavar="M.rsmodel", type=Path, help="Default: score the file's own predictions."
    )
    monitor.add_argument("--candidate", metavar="C.rsmodel", type=Path, help="Compare with this.")
    add_output(monitor, "RECORD", help="Save a .json or .csv record.")
    _add_input_arguments(monitor)
    add_flags(monitor, "the file's columns", [ColumnRoles])
    add_flags(monitor, "triggers", [TriggerOptions])

    export = add_command(
        "export", handlers.import_models, "Write a model for use without the studio."
    )
    export.add_argument("package", metavar="M.rsmodel", type=Path)
    export.add_argument(
        "--format", choices=EXPORT_FORMATS, default="python", help="Default: python."
    )
    add_output(export, "FILE", help="Default: standard output.")
    _add_withdrawn_flag(export)

    import_parser = add_command(
        "import", handlers.import_models, "Convert a model that another program saved."
    )
    import_parser.add_argument("file", metavar="FILE", type=Path, help="Such as M.mlmodel.json.")
    add_output(import_parser, "M.rsmodel", required=True)

    calibrate = add_command(
        "calibrate", handlers.import_models, "Set a model's intervals from labelled rows."
    )
    calibrate.add_argument("package", metavar="M.rsmodel", type=Path)
    _add_input_arguments(calibrate)
    add_output(calibrate, "NEW.rsmodel", required=True)
    calibrate.add_argument("--outcome", metavar="COLUMN", help="Default: the model's target.")
    add_flags(calibrate, "intervals", [IntervalOptions], exclude=["interval"])

    template = add_command(
        "template", handlers.import_models, "Print an empty CSV with a model's input columns."
    )
    template.add_argument("package", metavar="M.rsmodel", type=Path)
    verify = add_command(
        "verify", handlers.import_models, "Check a model file, and say what it holds.", json=True
    )
    verify.add_argument("package", metavar="M.rsmodel", type=Path)
    _add_requirement_flags(verify)
    _add_approval_commands(add_command)
    output = add_command(
        "output", handlers.import_models, "Save one output of a network as a model of its own."
    )
    output.add_argument("package", metavar="M.rsmodel", type=Path)
    output.add_argument("target", metavar="TARGET")
    add_output(output, "ONE.rsmodel", required=True)
    # `net` parses its arguments itself. As in BBTools, they may start with a hyphen.
    help_text = "Train a .bbnet network on a #dims table, with BBTools' key=value parameters."
    net = subcommands.add_parser("net", help=help_text, prefix_chars="\0", add_help=False)
    net.set_defaults(handler=(handlers.import_net, "net"))
    net.add_argument("arguments", nargs="*")
    return parser


def _add_hosting_commands(add_command: Callable[..., Parser]) -> None:
    """Add the subcommands `serve` and `site`."""
    serve = add_command(
        "serve", handlers.import_hosting, "Run the studio for your browser, on this computer."
    )
    serve.add_argument("--port", type=int, default=8000)
    site = add_command("site", handlers.import_hosting, "Write the studio as a static site.")
    site.add_argument("output_directory", metavar="DIR", type=Path, nargs="?", default=None)
    site.add_argument(
        "--zip",
        dest="zipped",
        action="store_true",
        help="Write DIR.zip (default: regression-studio.zip), for a computer without a network.",
    )
    add_overwrite_flag(site)
    site.add_argument("--edition", choices=("studio", "predict"), help="Default: studio.")
    site.add_argument(
        "--package", action="append", metavar="M.rsmodel", type=Path, help="Build this model in."
    )
    site.add_argument(
        "--publish-rows", action="store_true", help="Allow a model that holds training rows."
    )
    _add_trust_flag(site, "A public key whose signatures the site trusts.")
    site.add_argument(
        "--require-signature", action="store_true", help="Predict only with models that one signed."
    )


def _add_approval_commands(add_command: Callable[..., Parser]) -> None:
    """Add the subcommands for approval, reports and signing."""

    def add_package_command(name: str, help: str, out: str = _IN_PLACE) -> Parser:
        subparser = add_command(name, handlers.import_approval, help)
        subparser.add_argument("package", metavar="M.rsmodel", type=Path)
        if out:
            add_output(subparser, "FILE", help=f"Default: {out}.")
            subparser.set_defaults(updates_in_place=out == _IN_PLACE)
        return subparser

    describe = add_package_command(
        "describe", "Show a model's inputs, or give them units and descriptions."
    )
    add_flags(describe, "columns", [SchemaOptions])

    submit = add_package_command(
        "submit", "Check a model against criteria, and put it up for review."
    )
    add_flags(submit, "purpose", [Purpose])
    add_flags(submit, "acceptance criteria", [AcceptanceCriteria])
    _add_training_table(submit)

    decide = add_package_command("decide", "Record a reviewer's decision.")
    decide.add_argument("action", choices=ACTION_LABELS)
    add_flags(decide, "the decision", [Decision], exclude=["action"])

    approval = add_package_command("approval", "Show a model's approval state and history.", out="")
    formats = approval.add_mutually_exclusive_group()
    for name in ("json", "csv"):
        formats.add_argument(f"--{name}", action="store_true", help=f"Print {name.upper()}.")

    report = add_package_command("report", "Write the validation report.", out="M.html")
    report.add_argument("--show-rows", action="store_true", help="Plot single rows, and not bins.")
    _add_training_table(report)

    keygen = add_command(
        "keygen", handlers.import_approval, "Make a pair of keys for signing models."
    )
    keygen.add_argument("name", nargs="?", default="regstudio", help="For NAME.key and NAME.pub.")
    sign = add_package_command("sign", "Sign a model file, with its approval.")
    sign.add_argument("--key", required=True, metavar="NAME.key", type=Path)


def _add_trust_flag(parser: Parser, help: str) -> None:
    parser.add_argument("--trust", action="append", metavar="NAME.pub", type=Path, help=help)


def _add_requirement_flags(parser: Parser) -> None:
    _add_trust_flag(parser, "Refuse the model unless this key, or another given so, signed it.")
    parser.add_argument(
        "--require-approval", action="store_true", help="Refuse it unless approved and in date."
    )


def _add_withdrawn_flag(parser: Parser) -> None:
    parser.add_argument(
        "--allow-withdrawn", action="store_true", help="Use a retired, suspended or rejected model."
    )


def _add_table_arguments(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="CSV, TSV, gzip, xlsx, xls or ods.")
    add_flags(parser, "reading the file", [ReaderOptions])


def _add_input_arguments(parser: Parser) -> None:
    _add_table_arguments(parser)
    parser.add_argument(
        "--columns",
        action=KeyValueAction,
        metavar="INPUT=COLUMN",
        help="The file's name for an input.",
    )


def _add_training_table(parser: Parser) -> None:
    """Add the optional arguments that locate and read a saved model's training data."""
    parser.add_argument(
        "file", type=Path, nargs="?", default=None, help="The table that it was trained on."
    )
    _add_part_files(parser)
    add_flags(parser, "reading the file", [ReaderOptions])


def _add_part_files(parser: Parser) -> None:
    for part in ("validation", "test"):
        parser.add_argument(
            f"--{part}-file", metavar="FILE", type=Path, help=f"Its rows are the {part} part."
        )


def _add_training_arguments(parser: Parser) -> None:
    """Add the arguments that `train` and `compare` share."""
    parser.add_argument(
        "--target", metavar="COLUMN", help="The column to predict; for a network also A,B,…."
    )
    _add_part_files(parser)
    add_flags(parser, "features and split", SETUP_GROUPS.values(), exclude=["target"])
    add_flags(parser, "intervals, tuning and checks", RUN_GROUPS.values())
    parallel_group = parser.add_argument_group("more cores")
    parallel_group.add_argument("--jobs", metavar="N", type=int, help="Use N cores, or -1 for all.")
    parallel_group.add_argument(
        "--dask", metavar="ADDRESS", help="Use this Dask cluster. The table's rows are sent to it."
    )
    _add_table_arguments(parser)
