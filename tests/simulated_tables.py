"""Seeded tables with a known dependence between rows, each with new rows as they would arrive.

Every function takes a seed and returns (training rows, new rows). The target is "y".
"""

import numpy as np
import pandas as pd

NEW_ROW_COUNT = 400


def draw_inputs(rng, row_count, column_count=3):
    names = [f"x{index + 1}" for index in range(column_count)]
    return pd.DataFrame(rng.normal(size=(row_count, column_count)).round(3), columns=names)


def compute_mean(frame):
    return 20 + 3 * frame["x1"] - 2 * frame["x2"] + 1.5 * np.sin(2 * frame["x3"])


def split_frame(frame, row_count):
    return frame[:row_count].copy(), frame[row_count:].reset_index(drop=True)


def simulate_independent(seed, row_count=200):
    rng = np.random.default_rng(seed)
    frame = draw_inputs(rng, row_count + NEW_ROW_COUNT)
    frame["y"] = compute_mean(frame) + rng.normal(size=len(frame))
    return split_frame(frame, row_count)


def simulate_skewed(seed, row_count=300):
    """The target is lognormal, so errors grow in proportion to it."""
    rng = np.random.default_rng(seed)
    frame = draw_inputs(rng, row_count + 3 * NEW_ROW_COUNT)
    frame["y"] = np.exp(2 + 0.8 * frame["x1"] - 0.5 * frame["x2"] + rng.normal(0, 0.35, len(frame)))
    return split_frame(frame, row_count)


def simulate_triplicates(seed, distinct_count=100):
    """Each row occurs three times, with a row counter under a heading that says nothing."""
    distinct, new_rows = simulate_independent(seed, distinct_count)
    frame = pd.concat([distinct.loc[distinct.index.repeat(3)], new_rows], ignore_index=True)
    frame.insert(0, "lfd", np.arange(1, len(frame) + 1))
    return split_frame(frame, 3 * distinct_count)


def simulate_lots(seed, lot_count=60, lot_size=8, lot_std=2.0, are_new_lots=True):
    """Lots share an offset. The new rows come from new lots, or from the same ones."""
    rng = np.random.default_rng(seed)
    new_lots = lot_count + np.arange(NEW_ROW_COUNT) // 2
    lots = np.append(
        np.repeat(np.arange(lot_count), lot_size),
        new_lots if are_new_lots else new_lots % lot_count,
    )
    frame = draw_inputs(rng, len(lots))
    offsets = rng.normal(0, lot_std, lots.max() + 1)
    frame["y"] = compute_mean(frame) + offsets[lots] + rng.normal(size=len(frame))
    frame.insert(0, "Charge", [f"L{lot:03}" for lot in lots])
    return split_frame(frame, lot_count * lot_size)


def simulate_known_lots(seed):
    return simulate_lots(seed, are_new_lots=False)


def simulate_individuals(seed, individual_count=16, visit_count=9):
    """Individuals have a number, a constant covariate, and their own level and growth rate."""
    rng = np.random.default_rng(seed)
    total_count = individual_count + 80
    individuals = np.repeat(np.arange(total_count), visit_count)
    age = np.tile(np.arange(visit_count), total_count) + rng.uniform(0, 0.5, len(individuals))
    mass, level, rate = (rng.normal(size=total_count)[individuals] for _ in range(3))
    y = 140 + 3 * mass + 8 * level + (2 + 0.3 * rate) * age + rng.normal(0, 0.7, len(age))
    frame = pd.DataFrame(
        {"Tier": individuals + 1, "mass": (70 + 9 * mass).round(1), "age": age.round(2), "y": y}
    )
    return split_frame(frame, individual_count * visit_count)


def simulate_drift(seed, day_count=200, future_count=20, step_std=0.4):
    """Daily rows whose level is a random walk."""
    rng = np.random.default_rng(seed)
    frame = draw_inputs(rng, day_count + future_count)
    level = rng.normal(0, step_std, len(frame)).cumsum()
    frame["y"] = compute_mean(frame) + level + rng.normal(size=len(frame))
    frame.insert(0, "Tag", pd.date_range("2025-01-01", periods=len(frame)))
    return split_frame(frame, day_count)


def simulate_unstructured(seed):
    """Independent rows of random size and form, with columns that only look like structure."""
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([10, 16, 30, 60, 120, 200, 600]))
    frame = draw_inputs(rng, row_count, int(rng.choice([3, 4, 8])))
    if rng.random() < 0.4:  # designed levels
        frame["x1"] = rng.integers(0, rng.choice([3, 6, 16]), row_count) * rng.choice([1, 5])
        frame["x1"] = frame["x1"].astype(float)
    x1 = (frame["x1"] - frame["x1"].mean()) / (frame["x1"].std() or 1)
    signal = [
        3 * x1 - 2 * frame["x2"],
        2 * x1**2 + np.sin(2 * frame["x2"]),
        3 * x1 * frame["x2"] + frame["x3"],
        4 * np.tanh(2 * x1) + abs(frame["x2"]),
    ][rng.integers(4)]
    noise = rng.standard_t(rng.choice([3, 100]), row_count) * rng.choice([0.1, 1, 2])
    frame["y"] = np.exp((signal + noise) / 4) if rng.random() < 0.3 else signal + noise
    if rng.random() < 0.3:
        frame = frame.sort_values(rng.choice(["x1", "x2", "y"]), ignore_index=True)
    elif rng.random() < 0.6:
        frame["when"] = pd.date_range("2025-01-01", periods=row_count)
    elif rng.random() < 0.6:
        frame["lfd"] = np.arange(1, row_count + 1)
    if rng.random() < 0.5:
        frame["batch"] = [f"B{code}" for code in rng.integers(0, 2 + row_count // 5, row_count)]
    if rng.random() < 0.5:
        frame["material"] = rng.choice(["steel", "brass", "zinc"], row_count)
        frame["y"] += frame["material"].eq("zinc") * frame["y"].std()
    return frame, frame[:0]
