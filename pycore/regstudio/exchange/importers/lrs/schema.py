"""The JSON fields that prediction depends on. The decoder skips all others."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MODEL_ARTIFACT_TYPE = "local-regression-model"
# The newest schema version of each artifact type, as of Local Regression Studio 1.0.11.
MAX_SCHEMA_VERSIONS = {MODEL_ARTIFACT_TYPE: 10, "local-regression-approved-package": 2}

Count = Annotated[int, Meta(ge=0, lt=2**31)]
FloatList = list[float]


class SchemaStruct(Struct, frozen=True, rename="camel"):
    pass


class NumberColumn(SchemaStruct, frozen=True, tag="numeric"):
    name: str
    fill: float
    min: float
    max: float
    mean: float
    sd: float
    scaling: Literal["standard", "minmax", "none"]


class CategoryColumn(SchemaStruct, frozen=True, tag="categorical"):
    name: str
    fill: str
    categories: Annotated[list[str], Meta(min_length=1)]  # the most frequent first
    encoding: Literal["onehot", "ordinal"]
    baseline: str | None = None


class Preprocessing(SchemaStruct, frozen=True):
    features: list[NumberColumn | CategoryColumn]


class Transform(SchemaStruct, frozen=True):
    type: Literal["none", "log", "log10", "sqrt", "boxcox", "yeojohnson"] = "none"
    power: float | None = field(default=None, name="lambda")
    smearing_factor: float | None = None


class Fit(SchemaStruct, frozen=True, tag_field="kind"):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Coefficients(SchemaStruct, frozen=True):
    intercept: float
    coefficients: FloatList


class LinearFit(Fit, frozen=True, tag="linear"):
    intercept: float
    coefficients: FloatList


class Ridge(LinearFit, frozen=True, tag="ridge"):
    pass


class ScaledLinearFit(LinearFit, frozen=True, tag="elasticnet"):
    feature_means: FloatList
    feature_scales: FloatList


class Robust(ScaledLinearFit, frozen=True, tag="robust"):
    pass


class Quantile(Fit, frozen=True, tag="quantile"):
    center_model: Coefficients
    feature_means: FloatList
    feature_scales: FloatList
    y_mean: float
    y_sd: float


class Node(SchemaStruct, frozen=True):
    leaf: bool
    value: float
    n: Count = 0
    sd: float = 0.0
    feature: Count | None = None
    threshold: float | None = None
    left: Node | None = None
    right: Node | None = None


class EnsembleTree(SchemaStruct, frozen=True):
    root: Node


class Tree(Fit, frozen=True, tag="tree"):
    root: Node


class Forest(Fit, frozen=True, tag="forest"):
    trees: list[EnsembleTree]


class BoostingSettings(SchemaStruct, frozen=True):
    learning_rate: float


class Boosting(Fit, frozen=True, tag="gboost"):
    initial: float
    trees: list[EnsembleTree]
    params: BoostingSettings


class NeighbourSettings(SchemaStruct, frozen=True):
    k: Count
    weighting: Literal["distance", "uniform"]
    distance_power: Literal[1, 2]


class Neighbours(Fit, frozen=True, tag="knn"):
    rows: list[FloatList] = field(name="Xtrain")
    targets: FloatList = field(name="ytrain")
    params: NeighbourSettings


class KernelSettings(SchemaStruct, frozen=True):
    """Kernel hyperparameters. None or 0 means 1, except that `linear_offset` defaults to 0."""

    kernel: Literal["rbf", "matern32", "matern52", "rq", "linear"] = "rbf"
    length_scale: float | None = None
    signal_variance: float | None = None
    rq_alpha: float | None = None
    linear_offset: float | None = None


class GaussianProcess(Fit, frozen=True, tag="gp"):
    rows: list[FloatList] = field(name="Xtrain")
    alpha: FloatList
    y_mean: float
    params: KernelSettings


class Layer(SchemaStruct, frozen=True):
    inputs: Count = field(name="in")
    out: Count
    w: FloatList  # row-major, of shape (out, inputs)
    b: FloatList


class NetworkSettings(SchemaStruct, frozen=True):
    activation: Literal["relu", "leakyRelu", "tanh", "sigmoid"] = "relu"


class Network(Fit, frozen=True, tag="ann"):
    layers: Annotated[list[Layer], Meta(min_length=1)]
    params: NetworkSettings
    y_mean: float = 0.0
    y_sd: float = 1.0


class Ensemble(Fit, frozen=True, tag="ann-ensemble"):
    models: Annotated[list[Network], Meta(min_length=1)]


# fmt: off
AnyFit = (
    LinearFit | Ridge | ScaledLinearFit | Robust | Quantile | Tree | Forest | Boosting
    | Neighbours | GaussianProcess | Network | Ensemble
)
# fmt: on


class Digest(SchemaStruct, frozen=True):
    value: str


class Dataset(SchemaStruct, frozen=True):
    file_name: str | None = None
    row_count: Count | None = None
    fingerprint: Digest | None = None


class Split(SchemaStruct, frozen=True):
    training: Count = 0


class Approval(SchemaStruct, frozen=True):
    feature_units: dict[str, str] = {}
    feature_descriptions: dict[str, str] = {}


class ArtifactHeader(SchemaStruct, frozen=True, kw_only=True):
    artifact_type: str
    schema_version: int = 1


class Artifact(ArtifactHeader, frozen=True):
    target: str
    preprocessor: Preprocessing
    model: AnyFit
    target_transform: Transform = Transform()
    dataset: Dataset | None = None
    split_summary: Split | None = None
    approval: Approval | None = None


class CheckVector(SchemaStruct, frozen=True):
    input: dict[str, str | int | float | None]
    expected_prediction: float


class Package(ArtifactHeader, frozen=True):
    model_artifact: Artifact
    integrity: Digest
    test_vectors: list[CheckVector] = []
