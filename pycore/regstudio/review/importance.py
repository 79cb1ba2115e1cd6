"""Permutation importance: the increase in loss when a feature's values are permuted."""

import numpy as np
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_number, format_quoted_list
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.splitmix import sample_indices
from regstudio.base.views import Block, Figure, Series, TextBlock
from regstudio.review import perturbation_budget
from regstudio.review.figures import build_table_view, round_values
from regstudio.review.near_copies import group_near_copies
from regstudio.review.scored_rows import PART_NAMES, ScoredRows
from regstudio.review.statistical_tests import compute_standard_error

MIN_IMPORTANCE_ROWS = 5
MAX_BARS = 20
_SUFFICIENT_ROWS, _MAX_ROWS = 500, 2_000
_MAX_REPEATS = 10


def compute_permutation_importance(
    scored: ScoredRows,
    seconds: float = perturbation_budget.TIME_BUDGET_SECONDS,
    progress: Progress = NULL_PROGRESS,
) -> pd.DataFrame:
    """Return each feature's increase in loss with 95% confidence limits, largest first.

    Near copies are permuted together. Each has the values of its "group", named after the first.
    """
    from scipy.special import stdtrit

    if len(scored) < MIN_IMPORTANCE_ROWS:
        raise StudioError(
            f"Importance needs {MIN_IMPORTANCE_ROWS} rows, and has {scored.row_count_text}."
        )
    kind, scored = scored.target_kind, _select_enough_folds(scored)
    dataset = scored.outcomes.dataset
    groups = group_near_copies(
        dataset.get_inputs(sample_indices(len(dataset.frame), _SUFFICIENT_ROWS)),
        scored.outcomes.pipeline.preprocessor.inputs,
    )
    names = [group[0] for group in groups]
    sample = perturbation_budget.sample_within_budget(scored, len(names), _MAX_ROWS, seconds)
    row_count, inputs = len(sample.rows), scored.outcomes.dataset.get_inputs(sample.rows)
    repeat_count = min(_MAX_REPEATS, sample.max_copies // len(names), row_count - 1)

    loss, (recipient_effect, donor_effect) = (
        np.zeros(row_count),
        np.zeros((2, len(names), row_count)),
    )
    done_count = 0
    for is_unseen, model in scored.outcomes.iter_unseen_models(scored.part, sample.rows):
        x, recipients = model.preprocessor.transform(inputs), np.flatnonzero(is_unseen)
        actual = scored.outcomes.dataset.y[sample.rows[recipients]]
        loss[recipients] = kind.compute_row_losses(actual, model.predict_matrix(x[recipients]))
        # The rows are in random order, so a cyclic shift is a permutation with no fixed point.
        donors = (recipients - np.arange(1, repeat_count + 1)[:, None]) % row_count
        terms_by_column = perturbation_budget.group_terms_by_column(model.preprocessor)
        perturbations = [
            perturbation_budget.Perturbation(terms, x[np.ix_(shifted, terms)])
            for terms in (np.concatenate([terms_by_column[n] for n in group]) for group in groups)
            for shifted in donors
        ]
        step = progress.part(done_count / row_count, (done_count + len(recipients)) / row_count)
        predictions = perturbation_budget.predict_perturbed(
            model, x[recipients], perturbations, step
        )
        for index, prediction in enumerate(predictions):
            increase = kind.compute_row_losses(actual, prediction) - loss[recipients]
            column_index, repeat_index = divmod(index, repeat_count)
            recipient_effect[column_index, recipients] += increase / repeat_count
            donor_effect[column_index, donors[repeat_index]] += increase / repeat_count
        done_count += len(recipients)

    # Each row contributes to the variance twice: as a recipient of values and as a donor.
    clusters = scored.outcomes.dataset.split.assign_clusters(sample.rows)
    half_width = stdtrit(max(len(np.unique(clusters)) - 1, 1), 0.975) * np.array(
        [compute_standard_error(effect, clusters) for effect in recipient_effect + donor_effect]
    )
    permuted_loss = (
        loss.mean() + recipient_effect.mean(axis=1)[:, None] + half_width[:, None] * [0, -1, 1]
    )
    table = pd.DataFrame(
        kind.finalize_loss(np.maximum(permuted_loss, 0))
        - kind.finalize_loss(loss.mean(keepdims=True)),
        columns=["importance", "lower", "upper"],
    ).assign(rows=row_count, group=names)
    table = table.take(np.repeat(np.arange(len(groups)), [*map(len, groups)]))
    table.index = pd.Index([name for group in groups for name in group], name="feature")
    return table.sort_values("importance", ascending=False, kind="stable")


def _select_enough_folds(scored: ScoredRows) -> ScoredRows:
    """Return the rows of as few folds as suffice, because each fold costs a fit."""
    if not (folds := scored.outcomes.dataset.split.folds.get(scored.part)):
        return scored
    holdouts = [holdout_rows for _, holdout_rows in reversed(folds)]
    fold_count = 1 + np.searchsorted(np.cumsum([*map(len, holdouts)]), _SUFFICIENT_ROWS)
    return scored.select_rows(np.isin(scored.row_indices, np.concatenate(holdouts[:fold_count])))


def build_importance_blocks(scored: ScoredRows, progress: Progress) -> list[Block]:
    """Return the summary, bar chart and table of permutation importance."""
    table = _merge_groups(compute_permutation_importance(scored, progress=progress))
    top, loss_label = table.head(MAX_BARS), scored.target_kind.importance_loss_label
    rows_text = format_count(int(table["rows"].iloc[0]), f"{PART_NAMES[scored.part]} row")
    values, lower, upper = (round_values(top[name]) for name in ("importance", "lower", "upper"))
    figure = Figure(
        "What the model relies on",
        "Feature",
        f"Rise in {loss_label} of {scored.record.target}",
        (Series("Importance", "ranking", top.index.tolist(), values, lower, upper),),
        f"How much the error on {rows_text} rises when one feature is shuffled. Near copies are "
        "shuffled together, other related features share their importance, and it is not cause."
        + (f" These are the first {len(top)} of {len(table):,}." if len(top) < len(table) else ""),
    )
    labels = {"importance": f"Rise in {loss_label}", "lower": "At least", "upper": "At most"}
    displayed = table[list(labels)].rename(columns=labels).rename_axis("Feature")
    caption = "The limits have 95% confidence. Where they include 0, the feature may add nothing."
    return [
        _summarize_importance(table, rows_text, loss_label),
        figure,
        build_table_view("Permutation importance", displayed, caption),
    ]


def _merge_groups(table: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each group, indexed by a list of its features, with their "subject"."""
    members = [rows.index.tolist() for _, rows in table.groupby("group", sort=False)]
    merged = table.drop_duplicates("group").assign(
        subject=[
            format_quoted_list(names, 3) + (" (near copies)" if names[1:] else "")
            for names in members
        ]
    )
    return merged.set_axis([format_list(names, 3) for names in members])


def _summarize_importance(table: pd.DataFrame, rows_text: str, loss_label: str) -> TextBlock:
    """Describe the first rows of `table` in its order, and say which effects are uncertain."""
    # Rounding error alone can make a lower limit slightly positive.
    is_significant = table["lower"] > 1e-9 * table["upper"].abs().max()
    if not is_significant.any():
        return TextBlock(f"On {rows_text}, no single feature clearly lowers the error.")
    # A feature is named as a driver unless it ranks below every significant one.
    driver_count = int(np.flatnonzero(is_significant)[-1]) + 1
    subjects = [
        subject
        + (" (uncertain)" if index < driver_count and not is_significant.iloc[index] else "")
        for index, subject in enumerate(table["subject"])
    ]
    text = (
        f"The model relies most on {subjects[0]}: shuffling "
        f"{'it' if table.index[0] == table['group'].iloc[0] else 'them'} raises {loss_label} by "
        f"{format_number(table['importance'].iloc[0], 3)}."
    )
    if driver_count > 1:
        text += f" Next: {format_list(subjects[1 : min(driver_count, 3)])}."
    if others := subjects[driver_count:]:
        text += f" On {rows_text}, there is no clear gain from {format_list(others, 4)}."
    return TextBlock(text)
