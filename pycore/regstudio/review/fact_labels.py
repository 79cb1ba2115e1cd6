"""Display labels for the ids in `Record.facts`."""

FACT_LABELS = {
    "activation": "Activation",
    "alpha": "Alpha",
    "base_learner": "Base learner",
    "best_epoch": "Best epoch",
    "c": "C",
    "converged": "Converged",
    "crossing_rate": "Crossing rate",
    "depth": "Depth",
    "deviance": "Deviance",
    "dispersion": "Dispersion",
    "down_weighted_rows": "Down-weighted rows",
    "effective_parameters": "Effective parameters",
    "epochs": "Epochs",
    "head": "Head",
    "iterations": "Iterations",
    "jitter": "Jitter",
    "last_step_rows": "Rows behind the last step",
    "layers": "Layers",
    "leaves": "Leaves",
    "length_scale": "Length scale",
    "link": "Link",
    "log_likelihood": "Log-likelihood",
    "log_marginal_likelihood": "Log marginal likelihood",
    "loss": "Loss",
    "median_length_scale": "Median length scale",
    "member": "Member {index}",
    "members": "Members",
    "models": "Models",
    "neighbours": "Neighbours",
    "networks": "Networks",
    "nodes": "Nodes",
    "null_deviance": "Null deviance",
    "observation_noise": "Observation noise",
    "parameters": "Parameters",
    "parameters_per_row": "Parameters per row",
    "penalty": "Penalty",
    "quantiles": "Quantiles",
    "residual_standard_deviation": "Residual standard deviation",
    "retained_trees": "Trees kept",
    "robust_scale": "Robust scale",
    "rows_per_parameter": "Rows per parameter",
    "signal_variance": "Signal variance",
    "smearing_factor": "Smearing factor",
    "stages": "Stages",
    "stored_rows": "Stored rows",
    "support_vectors": "Support vectors",
    "training_rows": "Training rows",
    "trees": "Trees",
    "zero_coefficients": "Zero coefficients",
}


def get_fact_label(fact_id: str) -> str:
    """Return the label of `fact_id`, or the id if it has none. Ids like `member_2` are indexed."""
    prefix, _, index = fact_id.rpartition("_")
    if index.isdecimal() and prefix in FACT_LABELS:
        return FACT_LABELS[prefix].format(index=index)
    return FACT_LABELS.get(fact_id, fact_id)
