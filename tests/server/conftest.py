import pytest

import probdb
from probdb.loading.demo import build_demo
from tests.server.running import serving

LINKS = "concept,parent\nreading,literacy\nletters,literacy\n"


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """The synthetic demo database, with made-up DOIs and a small ontology."""
    folder = tmp_path_factory.mktemp("served") / "lit"
    with build_demo(folder).commit() as change:
        [stored] = change.stored("studies")
        change.put("studies", f"SELECT * REPLACE ('10.0000/<' || study || '>#' AS doi) {stored}")
    (links := folder.with_name("links.csv")).write_text(LINKS)
    with probdb.connect(folder) as db:
        db.load_ontology(links)
    return folder


@pytest.fixture(scope="session")
def served(demo_folder):
    """With one worker, whatever a query left behind would meet the next."""
    with serving(demo_folder) as running:
        yield running
