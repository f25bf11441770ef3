"""`probdb info`, `check` and `vacuum`."""

import click

from probdb.cli import options
from probdb.cli.inputs import open_store
from probdb.errors import Error


@click.command()
@options.folder()
def info(db: str) -> None:
    """Say what a database holds."""
    from probdb.loading.overview import overview

    click.echo(overview(open_store(db).snapshot()))


@click.command()
@options.folder()
def check(db: str) -> None:
    """Verify every file against its checksum."""
    from probdb.loading.overview import size
    from probdb.store import upkeep
    from probdb.store.damage import RESTORE

    snapshot = open_store(db).snapshot()
    if problems := upkeep.check(snapshot):
        raise Error("\n  ".join(["the database is damaged:", *problems]), file=db, hint=RESTORE)
    files = snapshot.manifest.files
    click.echo(f"All {len(files):,} files ({size(sum(file.bytes for file in files))}) match their checksums.")


@click.command()
@options.folder()
def vacuum(db: str) -> None:
    """Remove the files of old versions that no open reader needs."""
    from probdb.data_loaders.wording import counted
    from probdb.loading.overview import size
    from probdb.store import upkeep

    done = upkeep.vacuum(open_store(db))
    click.echo(f"Removed {counted(done.files, 'file')} ({size(done.bytes)}).")
    if done.held:
        click.echo(f"Kept for open readers: {counted(done.held, 'old version')}.")
