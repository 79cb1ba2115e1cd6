"""The parameters of BBTools' regression trainer, with its names, defaults and meanings."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_above, require_between

PositiveInt = Annotated[int, require_between(1, 2**31 - 1)]
Fraction = Annotated[float, require_between(0, 1)]

ALIASES = {
    "in": "input",
    "output": "out",
    "validationin": "valin",
    "innet": "netin",
    "alpha": "lr",
    "hiddenfunctions": "hidden",
    "maxdensity": "density",
    "edgeblocksize": "edgeblock",
    "padlayers": "pad8",
    "t": "threads",
    "subsetsize": "setsize",
    "normalizeweights": "normalize",
    "ow": "overwrite",
}
# These keys configure Java, or select among implementations of which only one exists here.
IGNORED_KEYS = (
    *("simd", "sparse", "checkexp", "checkexponents", "fjpd", "forcejavaparsedouble"),
    *("metadatafile", "bufferbf", "proxyhost", "proxyport", "ea", "da", "eoom"),
)


class NetParameters(Settings, frozen=True):
    """The `key=value` parameters of `regstudio net`."""

    input: Annotated[str, declare_setting("Training table", "A #dims table. Required.")] = ""
    out: Annotated[str, declare_setting("Output", "The .bbnet file to write. Required.")] = ""
    dims: Annotated[
        tuple[PositiveInt, ...],
        declare_setting(
            "Widths", "Of the inputs, hidden layers and outputs. Required without netin."
        ),
    ] = ()
    valin: Annotated[
        str, declare_setting("Validation table", "Validates in place of vfraction.")
    ] = ""
    vfraction: Annotated[
        Fraction,
        declare_setting("Validation share", "The share of rows that only validate, below 1."),
    ] = 0.1
    netin: Annotated[
        str,
        declare_setting(
            "Network to continue", "A .bbnet file, with its activations and pruned edges."
        ),
    ] = ""
    epochs: Annotated[
        int,
        require_between(0, 2**31 - 1),
        declare_setting("Epochs", "Passes over the rows; 0 only with netin."),
    ] = 60
    batch: Annotated[PositiveInt, declare_setting("Batch size", "Rows in each update.")] = 8192
    lr: Annotated[
        float, require_above(0), declare_setting("Learning rate", "It falls along a cosine.")
    ] = 0.003
    wd: Annotated[
        float,
        require_between(0),
        declare_setting("Weight decay", "Adds wd × w to each weight's gradient."),
    ] = 0.0001
    seed: Annotated[
        int, declare_setting("Seed", "Fixes the split, order, weights, activations and edges.")
    ] = 1
    final: Annotated[
        Literal["linear", "rslog", "sigmoid", "sig"],
        declare_setting(
            "Output activation",
            "The targets must fit its range.",
            choices={name: name for name in ("linear", "rslog", "sigmoid")},
        ),
    ] = "rslog"
    hidden: Annotated[
        tuple[str, ...],
        declare_setting("Hidden activations", "Each hidden cell draws one of these."),
    ] = ("tanh",)
    density: Annotated[
        float,
        require_above(0, 1),
        declare_setting("Density", "The share of edges into hidden cells that exist."),
    ] = 1.0
    density1: Annotated[
        float,
        require_between(-1, 1),
        declare_setting("First density", "If above 0, the density of the first hidden layer."),
    ] = 0.0
    edgeblock: Annotated[
        PositiveInt, declare_setting("Edge block", "Edges are kept in aligned runs of this length.")
    ] = 1
    pad8: Annotated[bool, declare_setting("Padding", "Raises hidden widths to multiples of 8.")] = (
        False
    )
    threads: Annotated[
        PositiveInt,
        declare_setting("Threads", "For the matrix products; at most one for each core."),
    ] = 1
    sort: Annotated[
        bool,
        declare_setting("Sorting", "Each epoch trains on the rows with high errors or long waits."),
    ] = False
    setsize: Annotated[
        int,
        require_between(0, 2**31 - 1),
        declare_setting("Set size", "Rows in an epoch under sort; 0 is all."),
    ] = 0
    normalize: Annotated[
        bool,
        declare_setting("Normalising", "Each update moves a layer's weights to their z-scores."),
    ] = False
    normfactor: Annotated[Fraction, declare_setting("Normalising share", "How far, at first.")] = (
        0.125
    )
    normshrink: Annotated[
        Fraction, declare_setting("Shrinking", "Multiplies that share each time.")
    ] = 0.999
    overwrite: Annotated[bool, declare_setting("Overwriting", "Allows replacing out.")] = True
    outstream: Annotated[str, declare_setting("Log", "stderr, stdout or a file.")] = "stderr"
    printexecuting: Annotated[bool, declare_setting("Echo", "Logs the parameters given.")] = True
