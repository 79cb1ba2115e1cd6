"""Storage of a multi-output network: the first output's network and a head for each other."""

from msgspec.structs import replace

from regstudio.base.arrays import Array, FittedStruct
from regstudio.prediction.conformal import Calibration
from regstudio.prediction.group_effects import GroupEffects
from regstudio.prediction.predictors.activations import Activation
from regstudio.prediction.predictors.network import DenseLayers, NetworkPredictor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.widening import Widening


class OutputHead(
    FittedStruct,
    frozen=True,
    rename={
        "target_center": "target_centre",
        "target_scale": "target_unit",
        "noise_std": "noise",
        "target_transform": "transform",
    },
):
    """The parameters specific to one output of a multi-output network."""

    last_layers: tuple[Array, ...]  # one per ensemble member
    activation: Activation
    target_center: float
    target_scale: float
    noise_std: float
    target_transform: TargetTransform
    calibration: Calibration | None
    widening: Widening | None = None
    group_effects: GroupEffects | None = None

    @classmethod
    def from_network(
        cls,
        network: NetworkPredictor,
        target_transform: TargetTransform,
        calibration: Calibration | None,
    ) -> OutputHead:
        return cls(
            tuple(member.matrices[-1] for member in network.members),
            network.members[0].unit_activations[-1][0],
            network.target_center,
            network.target_scale,
            network.noise_std,
            target_transform,
            calibration,
        )

    def attach_to_network(self, network: NetworkPredictor) -> NetworkPredictor:
        """Return a copy of `network` with its output replaced by this head."""
        members = []
        for member, last_layer in zip(network.members, self.last_layers, strict=True):
            is_same_activation = member.unit_activations[-1] == (self.activation,)
            activation = (
                member.activation
                if is_same_activation
                else (*member.unit_activations[:-1], (self.activation,))
            )
            members.append(DenseLayers((*member.matrices[:-1], last_layer), activation))
        return replace(
            network,
            members=tuple(members),
            target_center=self.target_center,
            target_scale=self.target_scale,
            noise_std=self.noise_std,
        )
