"""Descriptions of the columns that programs give."""

from dataclasses import replace

from probdb.store import Published, TableInfo

_COLUMNS = {
    "prob": "The probability of the event, given the condition if the rule has one.",
    "prob_otherwise": "The probability of the event where the condition does not hold.",
    "count_both": "The expected number of studies in which the event and the condition hold.",
    "count_given": "The expected number of studies in which the condition holds.",
    "count_event": "The expected number of studies in which the event holds.",
    "count_total": "The number of studies.",
    "lrt": "The likelihood-ratio statistic of the event against the condition.",
    "dispersion": "The factor by which probabilities vary less than outcomes of 0 and 1.",
    "z_score": "The signed strength of the association between the event and the condition.",
    "p_value": "The p-value of the association.",
    "q_value": "The p-value, adjusted for the false discovery rate over the rule's rows.",
    "p_fwe": "The p-value, corrected for the family-wise error over the rule's rows by permutations.",
    "cluster": "The number of the voxel's cluster, from the largest down, or 0.",
    "cluster_p_fwe": "The p-value of the voxel's cluster, corrected for the family-wise error.",
    "log10_p": "The p-value's logarithm, which does not underflow.",
    "log10_bfb": "The logarithm of the Bayes factor bound.",
    "log10_jab": "The logarithm of Jeffreys's approximate Bayes factor.",
    "grade": "The strength of the evidence in words, from log10_jab.",
}


def described(table: TableInfo, published: Published) -> TableInfo:
    test = published.provenance["test"]
    named = {name: f"{_COLUMNS[name]} Test: {test}." for name in ("z_score", "p_value", "q_value") if test}
    by_measure, roles = _COLUMNS | named, published.provenance["roles"]
    texts = {name: by_measure.get(measure, "") for name, (_, measure, _) in roles.items()}
    if estimate := published.provenance.get("estimate"):
        bounded = {of for _, _, of in roles.values() if of}
        texts |= {name: f"{texts[name]} Estimate: {estimate}.".lstrip() for name in bounded}
    columns = (replace(column, description=texts.get(column.name, "")) for column in table.columns)
    return replace(table, columns=tuple(columns))
