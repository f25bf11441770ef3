"""`probdb fetch`."""

import click

from probdb.cli import options
from probdb.cli.inputs import open_store


@click.command()
@options.folder("The database's folder; made if missing.")
@click.argument("names", metavar="NAME...", nargs=-1, required=True, help="What to fetch.")
@click.option("--mirror", metavar="URL", help="A web folder with copies of the published files.")
@click.option("--replace", is_flag=True, help="Replace the database's corpus, or what has the same name.")
@click.option("--no-anatomy", is_flag=True, help="Don't bring the atlases that name places with a corpus.")
def fetch(db: str, names: tuple[str, ...], mirror: str | None, replace: bool, no_anatomy: bool) -> None:
    """Download public corpora, atlases and ontologies, and load them.

    \b
    Corpora:
      neurosynth (with terms and 50 topics), neurosynth-terms,
      neurosynth-lda50, -lda100, -lda200, -lda400; neuroquery, neuroquery-tfidf;
      neurostore (its latest release), neurostore-YYYY-MM, neurostore-nightly
    Atlases:
      anatomy (Harvard-Oxford and Brodmann areas; it comes with any corpus);
      difumo64, 128, 256, 512, 1024; schaefer100, 200, ..., 1000; yeo7, yeo17;
      harvard-oxford, -lateral, -subcortical (each also with -soft);
      brodmann; talairach-gyrus, -lobe, -hemisphere, -tissue
    Ontologies:
      cognitive-atlas
    """
    from probdb.loading.fetch import fetch

    if db == ":memory:":
        raise click.BadParameter(":memory: ends with each command; name a folder")
    for message in fetch(open_store(db, create=True), names, mirror, replace, not no_anatomy):
        click.echo(message, err=True)
