"""The settings of a regression network."""

from typing import Annotated, Literal

from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    require_above,
    require_between,
)
from regstudio.models.solvers.network.weights import OutputActivation
from regstudio.prediction.predictors.activations import Activation
from regstudio.prediction.predictors.network import MAX_DROPOUT_PASSES, MAX_ENSEMBLE_SIZE

ACTIVATION_LABELS = {
    "relu": "ReLU",
    "leaky_relu": "Leaky ReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "swish": "Swish",
    "rslog": "Signed logarithm (rslog)",
    "esig": "Sigmoid from −1 to 1 (esig)",
    "msig": "Mirrored sigmoid (msig)",
    "emsig": "Mirrored sigmoid from −1 to 1 (emsig)",
    "bell": "Bell curve",
    "linear": "Linear",
}


class NetworkSettings(Settings, frozen=True):
    """The architecture, optimiser, regularisation and uncertainty settings."""

    hidden: Annotated[
        tuple[Annotated[int, require_between(0, 100_000)], ...],
        declare_setting(
            "Hidden layers",
            "The width of each layer, from the inputs on; 0 leaves a layer out. "
            "Larger networks follow more detail, and need more rows.",
            tune=(DefaultRange(16, 128), DefaultRange(0, 64)),
            presets={"Small": (32, 16), "Medium": (64, 32), "Larger": (128, 64, 32)},
        ),
    ] = (64, 32)
    activation: Annotated[
        Literal[Activation, "mix"],
        declare_setting(
            "Activation function",
            "ReLU is quick and usually good. Tanh gives a smoother curve.",
            choices=ACTIVATION_LABELS | {"mix": "A mix, by cell"},
        ),
    ] = "relu"
    mix: Annotated[
        tuple[Activation, ...],
        declare_setting(
            "Activations to mix",
            "Each hidden cell draws one of these, as the seed decides.",
            choices=ACTIVATION_LABELS,
            when={"activation": ("mix",)},
        ),
    ] = ("tanh", "swish", "sigmoid")
    output: Annotated[
        OutputActivation,
        declare_setting(
            "Output activation",
            "Linear suits any target. The others work on the target as it is: sigmoid keeps "
            "predictions between 0 and 1, and rslog suits values within about ±8.",
            choices={name: ACTIVATION_LABELS[name] for name in ("linear", "rslog", "sigmoid")},
            expert=True,
        ),
    ] = "linear"
    density: Annotated[
        float,
        require_above(0, 1),
        declare_setting(
            "Density",
            "The share of connections into hidden cells that exist. The others stay exactly 0.",
            expert=True,
        ),
    ] = 1.0
    optimiser: Annotated[
        Literal["adam", "sgd"],
        declare_setting(
            "Optimiser",
            "Adam needs little tuning. Plain gradient descent needs more epochs.",
            choices={"adam": "Adam", "sgd": "Stochastic gradient descent"},
            expert=True,
        ),
    ] = "adam"
    learning_rate: Annotated[
        float,
        require_between(1e-6, 1),
        declare_setting(
            "Learning rate",
            "The size of each update. Lower it if the learning curve jumps about.",
            tune=DefaultRange(1e-4, 1e-2, is_log=True),
        ),
    ] = 0.001
    schedule: Annotated[
        Literal["constant", "cosine"],
        declare_setting(
            "Learning-rate schedule",
            "Cosine decay lowers the rate to nearly 0 by the last epoch, which settles the fit.",
            choices={"constant": "Constant", "cosine": "Cosine decay"},
            expert=True,
        ),
    ] = "constant"
    batch_size: Annotated[
        int,
        require_between(1, 65_536),
        declare_setting("Batch size", "Rows in each update. Larger batches make an epoch quicker."),
    ] = 32
    epochs: Annotated[
        int,
        require_between(0, 1000),
        declare_setting(
            "Maximum epochs", "Passes over the training rows, unless training stops early."
        ),
    ] = 150
    dropout: Annotated[
        float,
        require_between(0, 0.8),
        declare_setting(
            "Dropout rate",
            "The share of hidden units switched off in each update. Raise it against overfitting.",
            tune=DefaultRange(0, 0.4),
        ),
    ] = 0.1
    l2: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "Weight decay (L2)",
            "A penalty on large weights. Raise it against overfitting.",
            tune=DefaultRange(1e-6, 1e-2, is_log=True),
        ),
    ] = 1e-4
    patience: Annotated[
        int,
        require_between(1, 200),
        declare_setting(
            "Early-stopping patience",
            "Training stops after this many epochs without improvement, and keeps the best. "
            "Without validation rows, the training rows are watched.",
            expert=True,
        ),
    ] = 20
    min_improvement: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "Minimum improvement",
            "The fall in squared error that counts, as a share of the target's variance.",
            expert=True,
        ),
    ] = 1e-5
    uncertainty: Annotated[
        Literal["dropout", "ensemble"],
        declare_setting(
            "Uncertainty method",
            "An ensemble also predicts better, but trains several networks.",
            choices={"dropout": "Monte Carlo dropout", "ensemble": "Deep ensemble"},
        ),
    ] = "dropout"
    passes: Annotated[
        int,
        require_between(10, MAX_DROPOUT_PASSES),
        declare_setting(
            "Monte Carlo passes",
            "More give a steadier interval, and slower predictions.",
            when={"uncertainty": ("dropout",)},
            expert=True,
        ),
    ] = 50
    members: Annotated[
        int,
        require_between(2, MAX_ENSEMBLE_SIZE),
        declare_setting(
            "Ensemble members",
            "Networks trained from different starting weights.",
            when={"uncertainty": ("ensemble",)},
        ),
    ] = 3

    def get_layer_widths(self, input_count: int, output_count: int = 1) -> list[int]:
        return [input_count, *filter(None, self.hidden), output_count]

    @property
    def activations(self) -> tuple[Activation, ...]:
        return self.mix if self.activation == "mix" else (self.activation,)

    @property
    def network_count(self) -> int:
        return self.members if self.uncertainty == "ensemble" else 1
