"""The arguments of a review section, and the blocks that several sections share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from regstudio.base.notes import Note
from regstudio.base.progress import Progress
from regstudio.base.views import Block, TableView, TextBlock
from regstudio.prediction import score_text
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review import coverage, scores
from regstudio.review.groups import compute_group_scores, group_rows
from regstudio.review.scored_rows import ScoredRows

NO_ROWS_NOTE = Note(
    "This model was opened without its table, so its rows cannot be shown.",
    advice="Load the table that it was trained on to see them.",
)


@dataclass(frozen=True)
class SectionRequest:
    """The arguments of one `build_section` call. `scored` is None if no rows are available."""

    model: FittedModel
    scored: ScoredRows | None
    part: str
    feature: str | None
    group_by: str | None
    progress: Progress

    @property
    def target_kind(self) -> TargetKind:
        return get_target_kind(self.model.record)

    def build_verdict(self) -> TextBlock:
        return TextBlock(
            f"{score_text.format_headline(self.model.record, self.part)} "
            f"{self.describe_evidence().text}"
        )

    def describe_evidence(self) -> TextBlock:
        return TextBlock(score_text.format_evidence(self.model.record, self.part))

    def build_part_table(self, title: str, names: Sequence[str], caption: str) -> TableView:
        table = scores.collect_part_scores(self.model.record, self.part, names)
        return scores.build_score_table(title, table, names, caption)

    def compute_group_scores(self) -> pd.DataFrame | None:
        groups = self.scored and group_rows(self.scored, self.group_by)
        return compute_group_scores(self.scored, groups) if self.scored and groups else None

    def build_coverage_blocks(
        self,
        title_template: str,
        metric_names: Sequence[str],
        caption: str,
        *plot_builders: Callable[[ScoredRows], Block],
    ) -> list[Block]:
        """Return the section on intervals or ranges. `title_template` has the field `group`."""
        if self.model.record.metrics[self.part]["coverage"] is None:
            return [TextBlock(self.model.interval)]
        blocks: list[Block] = [self.describe_evidence(), TextBlock(self.model.interval)]
        part_table = self.build_part_table(
            title_template.format(group="part"), metric_names, caption
        )
        if not (scored := self.scored):
            return [*blocks, part_table, NO_ROWS_NOTE]
        blocks.append(coverage.plot_coverage_curve(scored))
        blocks += [*(build_plot(scored) for build_plot in plot_builders), part_table]
        if (groups := self.compute_group_scores()) is not None:
            title = title_template.format(group=groups.index.name)
            blocks += [
                coverage.plot_group_coverage(groups, scored.confidence_level),
                scores.build_score_table(title, groups, metric_names, ""),
            ]
        return blocks
