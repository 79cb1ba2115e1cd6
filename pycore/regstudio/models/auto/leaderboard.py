"""The candidates that a search has evaluated, the best blend, and their reports."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count, format_list, format_number
from regstudio.base.notes import Note
from regstudio.base.views import Cell, Figure, TableView
from regstudio.models.auto.evaluator import CandidateTrial, FamiliesById
from regstudio.models.auto.settings import BlendMember
from regstudio.models.search_progress import build_search_figure
from regstudio.prediction.preprocessing.options import TRANSFORM_LABELS


class LeaderboardEntry(NamedTuple):
    """One candidate, with its trial and RMSE or with the message of its failure."""

    member: BlendMember  # its weight is the one that it would have as the only member
    trial: CandidateTrial | None = None
    rmse: float = np.inf
    error_message: str = ""


@dataclass
class Leaderboard:
    """The evaluated candidates in trial order, and the weights of the best blend."""

    families: FamiliesById
    entries: list[LeaderboardEntry] = field(default_factory=list)
    blend_weights: Array = field(default_factory=lambda: np.empty(0))  # one for each scored entry
    fold_weights: list[Array] = field(default_factory=list)  # as chosen without each fold
    rmse_history: list[float] = field(default_factory=list)  # the blend's RMSE after each entry
    metric_label: str = "RMSE on unseen rows"
    stop_reason: str = "Nothing else was worth trying."

    @property
    def scored_entries(self) -> list[LeaderboardEntry]:
        return [entry for entry in self.entries if entry.trial]

    @property
    def rmse(self) -> float:
        return self.rmse_history[-1] if self.rmse_history else np.inf

    def has_tried(self, member: BlendMember) -> bool:
        """Return whether an entry equals `member`, ignoring its weight."""
        return any(replace(entry.member, weight=member.weight) == member for entry in self.entries)

    def has_scored(self, model: str) -> bool:
        return self.get_best_rmse(model) < np.inf

    def get_best_rmse(self, *models: str) -> float:
        """Return the lowest RMSE of a single candidate in `models`, or in any family if empty."""
        return min((entry.rmse for entry in self._filter_entries(models)), default=np.inf)

    def get_best_member(self, *models: str) -> BlendMember:
        return min(self._filter_entries(models), key=lambda entry: entry.rmse).member

    def _filter_entries(self, models: tuple[str, ...]) -> list[LeaderboardEntry]:
        return [
            entry for entry in self.scored_entries if not models or entry.member.model in models
        ]

    def stack_predictions(self) -> Array:
        """Return the weighted predictions, of shape (scored entries, evaluation rows)."""
        return np.array([e.member.weight * e.trial.predictions for e in self.entries if e.trial])

    def add_entry(self, entry: LeaderboardEntry) -> None:
        """Append `entry`, with a blend weight of 0 if it was scored."""
        self.rmse_history.append(self.rmse)
        self.entries.append(entry)
        if entry.trial:
            self.blend_weights = np.append(self.blend_weights, 0)

    def update_blend(self, weights: Array, rmse: float) -> None:
        self.blend_weights, self.rmse_history[-1] = weights, rmse

    def build_plan(self, weights: Array) -> tuple[BlendMember, ...]:
        """Return the members that have one of `weights`, in descending order of weight."""
        members = [
            replace(entry.member, weight=float(weight) * entry.member.weight)
            for entry, weight in zip(self.scored_entries, weights, strict=True)
            if weight
        ]
        return tuple(sorted(members, key=lambda member: -member.weight))

    def find_trial(self, member: BlendMember) -> CandidateTrial | None:
        """Return the trial of the entry that equals `member`, ignoring its weight."""
        entries = (e for e in self.entries if replace(e.member, weight=member.weight) == member)
        return next((entry.trial for entry in entries), None)

    def describe_candidate(self, member: BlendMember) -> str:
        return describe_member(member, self.families)

    def build_figure(self) -> Figure:
        """Return the figure of each candidate's RMSE and the blend's RMSE history."""
        scores = [
            (self.describe_candidate(e.member), e.rmse if e.trial else None) for e in self.entries
        ]
        return build_search_figure(self.metric_label, scores, self.rmse_history)

    def build_table(self) -> TableView:
        """Return a table with one row per candidate, in trial order."""
        weights = iter(self.blend_weights.tolist())
        rows: list[list[Cell]] = []
        for number, (member, trial, rmse, error_message) in enumerate(self.entries, 1):
            weight = next(weights) if trial else 0
            settings = ", ".join(f"{name} {value}" for name, value in member.settings.items())
            result = f"{weight:.0%} of the blend" if weight else error_message
            rows.append(
                [number, self.describe_candidate(member), settings, rmse if trial else None, result]
            )
        columns = ["Candidate", "Model", "Settings", self.metric_label, "Result"]
        return TableView(
            "Search candidates", columns, rows, "In the order in which they were tried."
        )

    def build_summary_note(self) -> Note:
        """Return a note that states the selected blend, its RMSE and why the search stopped."""
        weights: dict[str, float] = {}
        for entry, weight in zip(self.scored_entries, self.blend_weights, strict=True):
            name = self.describe_candidate(entry.member)
            weights[name] = weights.get(name, 0) + weight
        ranked = sorted(filter(weights.get, weights), key=lambda name: -weights[name])
        text = f"The search tried {format_count(len(self.entries), 'candidate')} and chose "
        if np.count_nonzero(self.blend_weights) == 1:
            text += f"one: {ranked[0]}. Its {self.metric_label} was {format_number(self.rmse)}."
        else:
            text += (
                f"a blend: {format_list(f'{weights[name]:.0%} {name}' for name in ranked)}. Its "
                f"{self.metric_label} was {format_number(self.rmse)}, against "
                f"{format_number(self.get_best_rmse())} for the best single model."
            )
        caveat = " Choosing on the same rows makes that too low." if self.fold_weights else ""
        return Note(f"{text}{caveat} {self.stop_reason}")


def describe_member(member: BlendMember, families: FamiliesById) -> str:
    """Return the family name of `member`, with its transforms and sample size in parentheses."""
    is_transformed = member.transform != "none"
    modifiers = [f"target: {TRANSFORM_LABELS[member.transform]}"] if is_transformed else []
    modifiers += ["skewed features evened"] if member.warped else []
    modifiers += [f"on {member.rows:,} rows"] if member.rows else []
    return families[member.model].name + (f" ({'; '.join(modifiers)})" if modifiers else "")
