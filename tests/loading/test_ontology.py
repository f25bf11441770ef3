"""Ontologies are synthetic, and every address in them is that of a server made here, on loopback."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import probdb
from probdb.analyses.everyday.concepts import about_concept
from probdb.errors import Error, ProbdbWarning
from probdb.loading.fetch import fetch
from tests.data_loaders.writing import rows, write

PREFIXES = {
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
}
TURTLE = "".join(f"@prefix {name}: <{address}> .\n" for name, address in PREFIXES.items()) + (
    """@prefix : <urn:synthetic#> .
:C1 a owl:Class ; rdfs:label "Memory"@en, "Gedächtnis"@de ; rdfs:subClassOf owl:Thing ;
    rdfs:subClassOf [ owl:onProperty :P1 ; owl:someValuesFrom :Recall ] .
:P1 rdfs:label "has part" .
:LongTermMemory rdfs:subClassOf :C1 .
:Recall skos:altLabel "Retrieval" ; owl:equivalentClass
    [ owl:intersectionOf ( :LongTermMemory [ owl:onProperty :measured_by ; owl:someValuesFrom :Quiz ] ) ] .
:Old owl:deprecated true ; rdfs:subClassOf :C1 .
"""
)
TABLE = """Our taxonomy

Concept;Relation;Target;Synonyms
Long term memory;is a;memory;
recall;;long term memory;Retrieval
Memory.;hasPart;recall;
Quiz;measures;recall;
"""
WIDE_TABLE = "term,parent,part_of,measured by,alias\nrecall,long_term_memory,Memory,quiz,retrieval\n"
TABLE_OF_IDS = """ID,Concept name,Type,Parent IDs,part_of,measured by,Synonyms
1,memory,faculty,,,,
2,long term memory,faculty,1,,,
3,recall,process,1; 2,1,4,retrieval
4,quiz,task,,,,
"""
CONCEPTS = [
    {"id": "c1", "name": "Memory "},
    {"id": "c2", "name": "long term memory", "kind_of": ["c1"]},
    {"id": "c3", "name": "recall", "alias": "(retrieval), memory", "kind_of": ["c2"], "part_of": ["c1"]},
]
TASKS = [{"id": "t1", "name": "quiz", "asserts": ["c3"]}, {"id": "t2", "name": "memory", "kind_of": ["t1"]}]


@pytest.fixture
def db():
    with probdb.connect(None) as db:
        yield db


def answer(db, program):
    return sorted(rows(db.query(program).to_arrow()))


def written(folder, form):
    from rdflib import Graph

    if form == "atlas":
        write(folder, "TaskCollection.json", json.dumps({"entries": TASKS}))
        return write(folder, "ConceptCollection.json", json.dumps({"entries": CONCEPTS})).parent
    if form in ("xml", "json-ld"):
        text = Graph().parse(data=TURTLE).serialize(format=form)
        return write(folder, "own.owl" if form == "xml" else "own.jsonld", text)
    tables = {"table": TABLE, "wide": WIDE_TABLE + "long_term_memory,memory,,,\n", "ids": TABLE_OF_IDS}
    tables["prefixed"] = TABLE.replace("is a", "rdfs:subClassOf").replace("Relation", "Type")
    return write(folder, "own.csv", tables[form]) if form in tables else write(folder, "own.owl", TURTLE)


@pytest.mark.parametrize("form", ["atlas", "turtle", "xml", "json-ld", "table", "wide", "ids", "prefixed"])
def test_every_form_gives_the_same_relations(db, tmp_path, form):
    db.load_ontology(written(tmp_path, form))
    assert answer(db, "ans(c) :- Concept(c)") == [("long term memory",), ("memory",), ("recall",)]
    assert answer(db, "ans(w, count(c)) :- KindOf(c, w)") == [
        ("long term memory", 2),
        ("memory", 3),
        ("recall", 1),
    ]
    assert answer(db, "ans(c, w) :- PartOf(c, w)") == [("recall", "memory")]
    assert answer(db, "ans(t, c) :- Measures(t, c)") == [("quiz", "recall")]
    assert answer(db, "ans(t) :- ConceptTerm('recall', t)") == [("recall",), ("retrieval",)]


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_kinds_are_the_closure_of_random_links_with_cycles(db, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(3):
        links = rng.random((9, 9)) < 0.2
        lines = "".join(f"c{child},c{parent}\n" for child, parent in np.argwhere(links))
        db.load_ontology(write(tmp_path, "random.csv", f"child,parent\n{lines}"), replace=True)
        closure = np.linalg.matrix_power(links + np.diag(links.any(0) | links.any(1)), 9)
        assert answer(db, "ans(c, w) :- KindOf(c, w)") == [
            (f"c{c}", f"c{w}") for c, w in np.argwhere(closure)
        ]


def test_cycles_and_dangling_links_are_told(db, tmp_path):
    more = ":C1 rdfs:subClassOf :Recall, :X_0000123 .\n"
    with pytest.warns(ProbdbWarning) as caught:
        db.load_ontology(write(tmp_path, "own.ttl", TURTLE + more))
    assert "X_0000123" in str(caught[0].message) and "cycle" in str(caught[1].message)
    assert len(db.query("ans(c, w) :- KindOf(c, w)")) == 9


def rdf_xml(doctype, label, more=""):
    spaces = " ".join(f'xmlns:{name}="{address}"' for name, address in PREFIXES.items())
    entry = f'<owl:Class rdf:about="urn:a"><rdfs:label>{label}</rdfs:label></owl:Class>'
    return f'<?xml version="1.0"?>\n<!DOCTYPE rdf:RDF {doctype}>\n<rdf:RDF {spaces}>{entry}{more}</rdf:RDF>'


def test_a_bad_file_gets_its_cause_and_changes_nothing(db, tmp_path):
    nested = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    cases = [
        ("a.ttl", TURTLE[:-30], "not valid Turtle"),
        ("a.ttl", TURTLE + ":a :b " + "[ :c " * 5000, "nested too deeply"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "no concepts"),
        ("a.owl", rdf_xml("", "a")[:-9], "not valid XML"),
        ("a.owl", rdf_xml(f'[<!ENTITY e0 "text">{nested}]', "&e9;"), "amplification"),
        ("a.owl", f'<Ontology xmlns="{PREFIXES["owl"]}"/>', "OWL/XML"),
        ("a.owl", "<!DOCTYPE html><html><br></html>", "web page"),
        ("a.obo", "format-version: 1.2\n", "OBO"),
        ("a.json", '{"entries": [{"name": "no id"}]}', "Cognitive Atlas"),
        ("a.csv", "recall,memory\n", "no header"),
        ("a.csv", "child,parent\n,memory\n", "nothing in the column"),
    ]
    for name, text, cause in cases:
        with pytest.raises(Error, match=cause):
            db.load_ontology(write(tmp_path, name, text))
    with pytest.raises(Error, match="no ontology is loaded"):
        db.query("ans(c) :- Concept(c)")


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder, asked = tmp_path / "site", []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", folder=folder, asked=asked)
        server.shutdown()


@pytest.mark.parametrize("served", [True, False])
def test_reading_opens_no_other_file_or_address(db, tmp_path, site, served):
    """Each of the other files would change the result if it were read."""
    write(site.folder, "text", "elsewhere")
    write(site.folder, "dtd", '<!ENTITY e "elsewhere">')
    write(site.folder, "other.ttl", TURTLE)
    write(site.folder, "context", json.dumps({"@context": PREFIXES}))
    there = site.url if served else site.folder.as_uri()
    doctypes = [f'[<!ENTITY e SYSTEM "{there}/text">]', f'SYSTEM "{there}/dtd"']
    for doctype in (*doctypes, f'[<!ENTITY % p SYSTEM "{there}/dtd"> %p;]'):
        with pytest.raises(Error, match="no other file or address"):
            db.load_ontology(write(tmp_path, "a.owl", rdf_xml(doctype, "&e;")))
    url = f"{there}/context"
    for context in (url, [{}, [url]], {"@import": url}, {"p": {"@id": "urn:p", "@context": url}}):
        document = [{"@context": context, "@id": "urn:a", "@type": "owl:Class", "p": {"@id": "urn:b"}}]
        with pytest.raises(Error, match="no other file or address"):
            db.load_ontology(write(tmp_path, "a.jsonld", json.dumps(document)))
    imports = f'<owl:Ontology rdf:about=""><owl:imports rdf:resource="{there}/other.ttl"/></owl:Ontology>'
    report = db.load_ontology(write(tmp_path, "a.owl", rdf_xml('[<!ENTITY e "here">]', "&e;", imports)))
    assert "imports was not read" in str(report)
    assert answer(db, "ans(c) :- Concept(c)") == [("here",)] and site.asked == []


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_fetch_gets_the_cognitive_atlas(db, shared, site):
    shutil.copytree(shared / "data" / "ontologies", site.folder / "files")
    assert "CC BY-SA" in next(told := fetch(db.store, ["Cognitive_Atlas"], f"{site.url}/files"))
    assert "911 concepts" in next(told)
    assert len(db.query("ans(c) :- KindOf(c, 'memory')")) == 83


def test_a_map_of_a_concept_is_that_of_its_terms(demo_folder, tmp_path, cli):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        with pytest.raises(Error, match="no ontology"):
            db.map(concept="memory")
        db.load_ontology(written(tmp_path, "table"))
        mapped = db.map(concept="Long-term memory")
        studies = answer(db, "ans(s) :- TermAssociation(t, s) & t in ('recall', 'retrieval')")
        assert studies == answer(db, "ans(s) :- ConceptStudy('recall', s)")
        assert mapped.to_arrow()["count_given"][0].as_py() == len(studies)
        assert set(mapped.provenance["concept_terms"]) == {"recall", "retrieval"}
        for question, cause in (
            ({"concept": "memroy"}, "'memory'"),
            ({"name": "a", "concept": "b"}, "one of"),
        ):
            with pytest.raises(Error, match=cause):
                db.map(**question)
    assert "recall (" in cli("map", tmp_path / "db", "--concept", "memory", "-o", tmp_path / "m.nii").stderr


def test_a_concept_of_several_ontologies_or_without_terms(demo_folder, tmp_path):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        db.load_ontology(written(tmp_path, "table"), name="first")
        links = "concept,parent,synonyms\nrecall,memory,\nqualia,mind,feel\nsensing,mind,feel\n"
        db.load_ontology(write(tmp_path, "second.csv", links))
        with pytest.warns(ProbdbWarning, match="the concept of first; the source option picks second"):
            assert set(about_concept(db, "recall", None, None).terms) == {"recall", "retrieval"}
        assert set(about_concept(db, "recall", "second", None).terms) == {"recall"}
        for concept, source, cause in (
            ("qualia", None, "no study has a term"),
            ("feel", None, "fits several concepts: 'qualia', 'sensing'"),
            ("qualia", "synthetic-topics", "is a topic model"),
        ):
            with pytest.raises(Error, match=cause):
                db.map(concept=concept, source=source)
        with pytest.raises(Error, match="already loaded"):
            db.load_ontology(tmp_path / "second.csv")


def test_a_released_database_takes_an_ontology_and_keeps_a_table_of_that_name(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "store" / "format1", tmp_path / "db")
    manifest = json.loads((folder / "manifest.json").read_text())
    (own,) = (name for name, table in manifest["tables"].items() if table["kind"] == "user")
    manifest["tables"]["Ontology_Links"] = manifest["tables"][own] | {"name": "Ontology_Links"}
    for file in (folder / "manifest.json", *(folder / "versions").glob("*.json")):
        file.write_text(json.dumps(manifest))
    with probdb.connect(folder) as db:
        assert len(db.sql("FROM ontology_links")) == manifest["tables"][own]["rows"]
        with pytest.raises(Error, match="your table 'Ontology_Links'"):
            db.load_ontology(written(tmp_path, "table"))
        db.drop("Ontology_Links")
        db.load_ontology(written(tmp_path, "table"))
        assert len(db.query("ans(c) :- Concept(c)")) == 3 and "own: 4 entries" in db.info()
        db.drop("own")
        assert len(db.sql("FROM ontology_links")) == 0
