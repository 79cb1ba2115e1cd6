"""Example datasets. Their CSV files are in this directory."""

from pathlib import Path
from typing import Any

from msgspec import Struct


class ExampleDataset(Struct, frozen=True):
    """The file name, description and attribution of a bundled dataset."""

    file: str
    title: str
    summary: str
    target: str
    credit: str
    licence: str
    options: dict[str, Any] = {}  # keyword arguments for `train`, other than the target

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(self.file)


CONCRETE = ExampleDataset(
    "concrete.csv",
    "Concrete strength",
    "1,030 mixes. Predict compressive strength (MPa) from the recipe and the age.",
    "compressive_strength",
    "I-Cheng Yeh (1998), UCI Machine Learning Repository, doi:10.24432/C5PK67, "
    "as given in the R package modeldata",
    "CC BY 4.0",
)
PENGUINS = ExampleDataset(
    "penguins.csv",
    "Palmer penguins",
    "344 birds, with categories and gaps. Predict body mass (g).",
    "body_mass_g",
    "Kristen Gorman and Palmer Station Antarctica LTER, from the R package palmerpenguins "
    "(Horst, Hill and Gorman, 2020), doi:10.5281/zenodo.3960218",
    "CC0",
)
PUMP = ExampleDataset(
    "synthetic-pump.csv",
    "Pump (synthetic)",
    "800 made-up runs. One network predicts two outputs: head (m) and power (kW).",
    "head_m",
    "Synthetic, not measured. NumPy's default generator with seed 8 draws 800 uniform values each "
    "of speed (1,200–3,000), impeller (180–260), flow (10–60) and viscosity (1–100), then two rows "
    "of standard normal noise e. With n = speed × impeller / 660,000 and v = log10(viscosity), "
    "head = 8 + 60 n² − 0.002 flow² (1 + 0.1 v) + 0.6 e₁, and "
    "power = (0.5 + 3 n³ + 0.14 flow n²) (1 + 0.08 v) (1 + 0.02 e₂)",
    "CC0",
    {"model": "network", "further_targets": ["power_kw"]},
)
CORROSION = ExampleDataset(
    "synthetic-corrosion.csv",
    "Pipe corrosion (synthetic)",
    "800 made-up inspections. Predict an ordered grade, from sound to severe.",
    "grade",
    "Synthetic, not measured. The grade is where 0.13 age + 0.1 moisture − 0.9 (pH − 6.6) + "
    "1.1 (ln chloride − 4.6) + (0 for epoxy, 1.2 for bitumen, 3 for bare) + logistic noise falls "
    "among the cut points 4.3, 7 and 9.6. The wall has no effect",
    "CC0",
    options={"target_kind": "ordinal", "levels": ["sound", "slight", "moderate", "severe"]},
)
EXAMPLES = (CONCRETE, PENGUINS, CORROSION, PUMP)
