"""A dashboard that reaches a probdb database through `duckdb` alone. See docs/how-to/dashboards.md.

marimo run examples/dashboard.py -- --db lit
"""

import marimo

app = marimo.App(width="medium", app_title="probdb dashboard")

with app.setup:
    from html import escape
    from pathlib import Path

    import duckdb
    import marimo as mo
    from matplotlib.figure import Figure

    CATALOG = Path(str(mo.cli_args().get("db", "lit"))).expanduser() / "catalog.duckdb"


@app.function
def query(sql, **params):
    """A connection for each query, so that the page follows loads and publishes. Values are always bound."""
    with duckdb.connect(str(CATALOG), read_only=True) as connection:
        return connection.execute(sql, params).df()


@app.function
def projections(voxels):
    """The largest probability along each line of sight."""
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    views = {"From the side": ("y", "z"), "From behind": ("x", "z"), "From above": ("x", "y")}
    for axes, (title, (across, up)) in zip(figure.subplots(1, 3), views.items(), strict=True):
        image = voxels.groupby([up, across]).prob.max().unstack()
        mesh = axes.pcolormesh(
            image.columns, image.index, image, cmap="magma", vmin=0, vmax=voxels.prob.max()
        )
        axes.set(title=title, xlabel=f"{across} (mm)", ylabel=f"{up} (mm)", aspect="equal")
    figure.colorbar(mesh, label="P(reported | topic)")
    return figure


@app.function
def bars(topics):
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(topics)), topics.z_score)
    axes.set_yticks(range(len(topics)), topics.topic, parse_math=False)
    axes.set(xlabel="z: how much more often than in other studies")
    axes.invert_yaxis()
    return figure


@app.function
def panel(title, rows, figure):
    heading = mo.Html(f"<h2>{escape(title)}</h2>")
    if rows.empty:
        return mo.vstack([heading, mo.md("No study matches.")])
    table = mo.ui.table(rows.round(4), selection=None, show_column_summaries=False, show_data_types=False)
    return mo.vstack([heading, figure(), table])


@app.cell
def _():
    mo.stop(not CATALOG.is_file(), mo.plain_text(f"There is no {CATALOG}. Name a database: -- --db FOLDER"))
    _macros = set(query("SELECT function_name FROM duckdb_functions() WHERE NOT internal").function_name)
    mo.stop(
        not _macros >= {"topic_map", "region_topics"},
        mo.md("Publish `topic_map` and `region_topics` first, as docs/how-to/dashboards.md shows."),
    )
    names = {
        "Topic": query("SELECT DISTINCT topic FROM topics ORDER BY topic").topic.tolist(),
        "Region": query("SELECT DISTINCT region FROM regions ORDER BY region").region.tolist(),
    }
    sources = query("SELECT DISTINCT name FROM sources WHERE kind = 'corpus' ORDER BY name").name
    mo.vstack(
        [mo.md("# Where the literature reports activity"), mo.plain_text(f"Corpus: {', '.join(sources)}")]
    )
    return (names,)


@app.cell
def _(names):
    # Each control is made once, and is mirrored in the address, so it outlasts a switch and a reload.
    _address = mo.query_params()

    def _remembered(control, key, options, **settings):
        value = _address.get(key) if _address.get(key) in options else next(iter(options), None)
        return control(options, value=value, on_change=lambda new: _address.set(key, new), **settings)

    kind = _remembered(mo.ui.radio, "show", list(names), inline=True)
    topic = _remembered(mo.ui.dropdown, "topic", names["Topic"])
    region = _remembered(mo.ui.dropdown, "region", names["Region"])
    return kind, region, topic


@app.cell
def _(kind, region, topic):
    choice = topic if kind.value == "Topic" else region
    mo.hstack([kind, choice], justify="start", gap=2)
    return (choice,)


@app.cell
def _(choice, kind):
    mo.stop(choice.value is None, mo.md("Pick one. If there is none, load a topic model or an atlas."))
    if kind.value == "Topic":
        _voxels = query("FROM topic_map(topic := $topic) ORDER BY prob DESC, x, y, z", topic=choice.value)
        _panel = panel(f"Voxels of {choice.value}", _voxels.head(100), lambda: projections(_voxels))
    else:
        _topics = query(
            "FROM region_topics(region := $region) ORDER BY z_score DESC, topic", region=choice.value
        )
        _panel = panel(f"Topics of {choice.value}", _topics, lambda: bars(_topics.head(12)))
    mo.output.replace(_panel)


if __name__ == "__main__":
    app.run()
