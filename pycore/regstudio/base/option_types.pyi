# Written by `make docs` from the declarations in the code. Edit those.
# ruff: noqa
# fmt: off
import datetime
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

class ReadOptions(TypedDict, total=False):
    sheet: str | None
    """Sheet. The sheet of a workbook, by name. If None: the first with a table. Default: None."""
    encoding: str | None
    """Encoding. Needed only for text that is not UTF-8, UTF-16 or Windows-1252. If None: automatic. Default: None."""
    separator: Literal['tab', 'semicolon', 'bar', 'comma', 'spaces'] | None
    """Separator. What stands between the cells of a row. If None: automatic. Default: None."""
    header_row: int | None
    """Header row. The line of the file that holds the column names; 0 if there is none. Must be a whole number from 0 up to 10,000. If None: automatic. Default: None."""
    totals_row: Literal['auto', 'keep', 'drop']
    """Totals and averages. Rows that sum up others. Drop also takes doubtful ones, or else the last row. Default: 'auto'."""
    missing: Sequence[str]
    """Missing markers. Cells that mean “no value” in every column, such as -999, beside the usual ones. Default: ()."""
    missing_in: Mapping[str, str]
    """Missing markers of a column. All the markers of one column, with | between them. Empty cells are always missing. Default: {}."""
    kinds: Mapping[str, Literal['number', 'category', 'date', 'text', 'ignored']]
    """Kind. What a column holds. Default: {}."""
    decimal: Mapping[str, Literal['point', 'comma']]
    """Decimal mark. How a column writes its numbers. Default: {}."""
    date_order: Mapping[str, Literal['dmy', 'mdy', 'ymd']]
    """Date order. How a column writes dates such as 01/02/03. Default: {}."""
    unit: Mapping[str, str]
    """Unit. The unit of a column's numbers, whatever the file says. They are not converted. Default: {}."""
    sample: int | None
    """Random sample. Read only this many rows of a CSV file, drawn at random: the same rows every time. Must be a whole number from 1 up to 1e+09. If None: every row. Default: None."""

class TrainOptions(ReadOptions, total=False):
    further_targets: Sequence[str]
    """Further targets. More numbers for one network to predict. Default: ()."""
    target_kind: Literal['auto', 'number', 'ordinal', 'class']
    """Kind of target. Ratings and grades are ordered levels. Left automatic, a column of numbers is a number, and a column of text holds classes. Default: 'auto'."""
    levels: Sequence[str | float] | None
    """Level order. The target's levels, lowest first. If None: numbers by value. Default: None."""
    transform: Literal['none', 'log', 'log10', 'sqrt', 'box_cox', 'yeo_johnson']
    """Target transform. Helps when errors grow with the target. Results stay in the original units. Default: 'none'."""
    weights: str | None
    """Row weights. A column that says how much each row counts in training a network. If None: none, unless the file declares them. Default: None."""
    drop_duplicates: bool
    """Drop duplicate rows. Keep the first of rows that are equal in every column. Default: False."""
    real_values: Sequence[float]
    """Real target values. Values such as -999 that look like codes for a missing target, but are real. Default: ()."""
    infer_encodings: bool
    """Infer encodings. Finds codes, cycles, log scales, sentences, categories with many levels and informative gaps in the training rows, unless the split holds out none. Default: True."""
    encodings: Mapping[str, Literal['plain', 'log', 'category', 'effects', 'text', 'degrees', 'radians', 'hours', 'weekdays', 'months', 'days_of_year']]
    """Encoding. How a column becomes terms, whatever is inferred. Default: {}."""
    missing_indicators: Mapping[str, bool]
    """Missing indicator. Whether a number column has a term that is 1 where it is empty, whatever is inferred. Default: {}."""
    missing_numbers: Literal['median', 'mean', 'zero', 'drop']
    """Missing numbers. What stands in for an empty number. A missing date takes the mean or the median. Default: 'median'."""
    missing_categories: Literal['level', 'most_frequent', 'drop']
    """Missing categories. What stands in for an empty category. Default: 'level'."""
    scaling: Literal['standard', 'min_max', 'max_abs', 'none']
    """Scaling. Puts numbers and dates on a common scale. Indicators and word weights are not scaled. Default: 'standard'."""
    scale_min: float
    """Scaled minimum. What the smallest training value becomes. Must be a number from -1,000,000 up to 1,000,000. Only when `scaling` is 'min_max'. Default: 0.0."""
    scale_max: float
    """Scaled maximum. What the largest training value becomes. Must be a number from -1,000,000 up to 1,000,000. Only when `scaling` is 'min_max'. Default: 1.0."""
    categories: Literal['reference', 'one_hot', 'ordinal', 'exclude']
    """Categories. How categories become numbers. Levels are sorted, and the first is the reference. Default: 'reference'."""
    max_levels: int
    """Most levels per category. Past this many levels, the rarest are pooled into one. At the default, a category with more is encoded by its levels' effects instead. Must be a whole number from 2 up to 5,000. Only when `categories` is 'reference' or 'one_hot'. Default: 60."""
    text_terms: int | None
    """Most terms per text column. Keeps the terms that occur in the most rows, and never more than fit in memory. Must be a whole number from 1 up to 1,000,000. If None: one per ten training rows, from 10 to 500. Default: None."""
    text_idf: Literal['smooth', 'plain', 'textbook']
    """Term weighting (IDF). The weight of a term that occurs in d of the n training rows. Default: 'smooth'."""
    text_min_ngram: int
    """Fewest words in a term. 1 counts single words. Must be a whole number from 1 up to 5. Default: 1."""
    text_max_ngram: int
    """Most words in a term. 2 also counts pairs such as “not worn”. Must be a whole number from 1 up to 5. Default: 1."""
    text_lowercase: bool
    """Ignore case in text. Counts “Rust” and “rust” as one word. Default: True."""
    text_min_share: float
    """Rarest term. Leaves out terms found in less than this fraction of rows, such as typing errors. Must be a number from 0 up to 1. Default: 0.0."""
    text_max_share: float
    """Commonest term. Leaves out terms found in more than this fraction of rows, such as boilerplate. Must be a number above 0 up to 1. Default: 1.0."""
    text_stop_words: Sequence[str]
    """Stop words. Words to leave out of text columns. Default: ()."""
    split: Sequence[float] | None
    """Training, validation and test (%). Three percentages that add up to 100 fix the parts: the model learns from the first, choices are made on the second, and the third only measures the result. Must be a list, each value a number from 0 up to 100. If None: cross-validate, then fit every row. Default: None."""
    split_by: Literal['auto', 'random', 'repeats', 'group', 'regime', 'regime_holdout', 'time', 'row_order']
    """Split by. Rows are held out as new rows will differ: more of the same, a new source or regime, or later. Left automatic, repeats, groups and time order are found from the values. Default: 'auto'."""
    split_column: str | None
    """Split column. The column that gives each row's source, regime or time. Only when `split_by` is 'auto' or 'group' or 'regime' or 'regime_holdout' or 'time'. Default: None."""
    regimes: int | None
    """Regimes to find. Finds this many regimes by k-means on the number features, in place of a column. Must be a whole number from 2 up to 50. If None: use the split column. Only when `split_by` is 'regime' or 'regime_holdout' and `split_column` is None. Default: None."""
    assign: Mapping[str, Literal['train', 'validation', 'test']]
    """Assigned sources. Puts sources or regimes in the parts you name. Validation or test then holds only those you gave it; the other sources are shared at random among the other parts. Only when `split_by` is 'auto' or 'group' or 'regime_holdout'. Default: {}."""
    group_effects: bool
    """Use each known source's own effect. A row from a source that training had gets that source's effect, and narrower bounds. Only when `split_by` is 'auto' or 'group'. Default: True."""
    seed: int
    """Seed. The same seed gives the same split and the same model. Must be a whole number from 0 up to 2.147e+09. Default: 1."""
    search: Literal['manual', 'grid', 'random', 'lhs']
    """Tuning. Use the settings as given, or search for better ones. A Latin hypercube covers the ranges evenly with few candidates. Default: 'manual'."""
    samples: int
    """Search samples. Candidates to draw. Each is one fit; 8 to 20 usually do. Must be a whole number from 1 up to 500. Only when `search` is 'random' or 'lhs'. Default: 12."""
    rank_by: Literal['validation', 'cross_validation']
    """Rank candidates by. Cross-validation is steadier on a small table, and takes a fit for each fold. Only when `search` is 'grid' or 'random' or 'lhs'. Default: 'validation'."""
    ranges: Mapping[str, Sequence[float | str | None]]
    """Search ranges. The settings to vary, each from low to high. With none, the model's usual ranges. Must be a dict, each value a range: low, high, and if wanted “linear” or “log” and 1 to 500 grid points. Only when `search` is 'grid' or 'random' or 'lhs'. Default: {}."""
    fold_settings: Sequence[Mapping[str, object]]
    """Settings of the folds. What a search chose without each fold, and then with all. They give the scores. Default: ()."""
    level: float
    """Interval level. The share of new values that the intervals should hold. Must be a number from 0.5 up to 0.999. Default: 0.95."""
    interval: Literal['calibrated', 'uncorrected']
    """Interval. Calibration corrects the model's own interval on rows that it has not seen. Default: 'calibrated'."""
    folds: int | None
    """Cross-validation folds. Also score the model by K-fold cross-validation on the training rows. Must be a whole number from 2 up to 20. If None: off. Default: None."""
    novelty: Literal['clusters', 'one_class_svm', 'off']
    """Unusual combinations. Flags a predicted row whose values are each in range, but do not go together. A one-class SVM is slower, and keeps some training rows in the model. Default: 'clusters'."""
    novelty_kernel: Literal['gaussian', 'linear', 'polynomial']
    """Novelty kernel. Only the Gaussian kernel encloses the rows. The others bound them on the low side. Only when `novelty` is 'one_class_svm'. Default: 'gaussian'."""
    novelty_width: float | None
    """Novelty kernel width. The w in exp(−squared distance / w), on standardised features. Larger is looser. Must be a number from 1e-06 up to 1,000,000. If None: the number of terms. Only when `novelty_kernel` is 'gaussian'. Default: None."""
    novelty_degree: int
    """Novelty kernel degree. The d in (a · b + 1)^d; 2 to 5 usually do. Must be a whole number from 1 up to 10. Only when `novelty_kernel` is 'polynomial'. Default: 3."""
    novelty_nu: float
    """Novelty nu. About the largest share of ordinary rows to flag. Raise it if the training rows include outliers. Must be a number from 0.001 up to 0.5. Only when `novelty` is 'one_class_svm'. Default: 0.01."""
    novelty_tolerance: float
    """Novelty solver tolerance. Smaller is more precise, and slower. Must be a number from 1e-06 up to 0.1. Only when `novelty` is 'one_class_svm'. Default: 0.001."""

class CompareOptions(TrainOptions, total=False):
    features: Sequence[str] | None
    """Features. The columns to predict from. If None: automatic. Default: None."""

class CalibrateOptions(ReadOptions, total=False):
    level: float | None
    """Interval level. The share of values to hold. Must be a number from 0.5 up to 0.999. If None: as trained. Default: None."""

class PredictOptions(CalibrateOptions, total=False):
    interval: Literal['calibrated', 'uncorrected', 'mean'] | None
    """Interval. The interval for the mean bounds the fitted line, not single values. If None: as trained. Default: None."""

class MonitorOptions(ReadOptions, total=False):
    outcome: str | None
    """Outcome. What was measured later. If None: automatic. Default: None."""
    prediction: str | None
    """Prediction. What was predicted. If None: automatic. Default: None."""
    lower: str | None
    """Lower bound. The interval's low end. If None: automatic. Default: None."""
    upper: str | None
    """Upper bound. The interval's high end. If None: automatic. Default: None."""
    status: str | None
    """Status. Whether the row was flagged. If None: automatic. Default: None."""
    group_by: str | None
    """Group. Also score each of its values. If None: automatic. Default: None."""
    date: str | None
    """Date. Also score each period of time. If None: automatic. Default: None."""
    period: Literal['day', 'week', 'month', 'quarter', 'year'] | None
    """Period. The stretch of time that is scored together. If None: automatic. Default: None."""
    max_rmse: float | None
    """Highest RMSE. In the target's units. Must be a number above 0. If None: from the model. Default: None."""
    max_bias: float | None
    """Largest bias. In the target's units, in either direction. Must be a number above 0. If None: from the model. Default: None."""
    max_rank_error: float | None
    """Highest mean rank error. For ordered levels, in levels. Must be a number above 0. If None: from the model. Default: None."""
    max_error_rate: float | None
    """Highest error rate. For classes: the share that is wrong. Must be a number from 0 up to 1. If None: from the model. Default: None."""
    max_log_loss: float | None
    """Highest log loss. For levels and classes. Must be a number above 0. If None: from the model. Default: None."""
    min_coverage: float | None
    """Lowest coverage. The share of outcomes within their bounds. Must be a number from 0 up to 1. If None: from the model. Default: None."""
    max_flagged: float | None
    """Most flagged. The share of rows unlike the training rows. Must be a number from 0 up to 1. If None: from the model. Default: None."""
    review_date: str | datetime.date | None
    """Review date. As in 2030-06-30. It fires the day after. If None: as approved. Default: None."""
    allow_for_chance: bool
    """Allow for chance. Fire only if a score's whole 95% interval is past its limit. Default: True."""

class DescribeOptions(TypedDict, total=False):
    units: Mapping[str, str]
    """Unit. The unit of an input or the target. Default: {}."""
    descriptions: Mapping[str, str]
    """Description. What an input or the target is. Default: {}."""

class SubmitOptions(TypedDict, total=False):
    owner: str
    """Owner. Who answers for this model. Default: ''."""
    intended_use: str
    """Intended use. The process, materials and decisions that it is for. Default: ''."""
    prohibited_use: str
    """Prohibited use. What it must not be used for. Default: ''."""
    limits: str
    """Known limits. Where it is known to be weak. Default: ''."""
    max_rmse: float | None
    """Highest RMSE. On the test rows, in the target's units. Must be a number above 0. If None: not checked. Default: None."""
    min_r2: float | None
    """Lowest R². On the test rows, from 0 to 1. Must be a number from 0 up to 1. If None: not checked. Default: None."""
    min_accuracy: float | None
    """Lowest accuracy. The share of test rows given the right label. Must be a number from 0 up to 1. If None: not checked. Default: None."""
    min_coverage: float | None
    """Lowest coverage. The share of test rows within their interval. Must be a number from 0 up to 1. If None: not checked. Default: None."""
    max_coverage: float | None
    """Highest coverage. Above it, intervals are needlessly wide. Must be a number from 0 up to 1. If None: not checked. Default: None."""
    max_group_rmse: float | None
    """Highest RMSE of any group. On each group's test rows. Must be a number above 0. If None: not checked. Default: None."""
    min_group_accuracy: float | None
    """Lowest accuracy of any group. On each group's test rows. Must be a number from 0 up to 1. If None: not checked. Default: None."""
    group_by: str | None
    """Groups. The column that gives each row's group. If None: automatic. Default: None."""
    findings: bool
    """No critical finding. Fail on a critical finding, such as a feature that gives the target away. Default: True."""

class DecideOptions(TypedDict, total=False):
    reviewer: str
    """Reviewer. Who decides. Default: ''."""
    review_date: str | datetime.date
    """Review date. The last day on which the approval holds, as YYYY-MM-DD. Only when `action` is 'approve' or 'approve_with_conditions'. Default: ''."""
    conditions: str
    """Conditions. What users must do or avoid. Only when `action` is 'approve_with_conditions'. Default: ''."""
    reason: str
    """Reason. Needed to reject, suspend or retire a model. Default: ''."""
