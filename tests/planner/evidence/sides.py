"""Synthetic events as matrices [event, study] of probabilities, and their tests by the engine."""

import numpy as np
import pyarrow as pa

import probdb

CHOICE = "Pick(s) :~: uniform :- Everyone(s)\n"


def add_side(db, name, chances):
    """A matrix of truth values makes a deterministic relation."""
    events, studies = np.nonzero(chances)
    columns = {"event": events, "s": studies}
    if chances.dtype == bool:
        db.add_table(name, pa.table(columns))
    else:
        db.add_table(name, pa.table({**columns, "p": chances[events, studies]}), probability="p")


def evidence(left, right, setting="", **tables):
    """Every evidence column of left event i, given right event j."""
    with probdb.connect() as db:
        add_side(db, "A", left)
        add_side(db, "B", right)
        for name, columns in {"Everyone": {"s": np.arange(left.shape[1])}, **tables}.items():
            db.add_table(name, pa.table(columns))
        rule = "ans(i, j, PROB) :- A(i, s) // B(j, s) & Pick(s)"
        result = db.query(f"{setting}\n{CHOICE}{rule}", evidence=True)
        return result.to_arrow().to_pandas().sort_values(["i", "j"], ignore_index=True)
