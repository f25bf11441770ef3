"""The classes of an OWL, RDFS or SKOS graph, with their names and links."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace, URIRef
from rdflib.term import Node

from probdb.data_loaders.ontologies.ontology import Entry, Statements, known_relation
from probdb.data_loaders.wording import some

_OBO = Namespace("http://www.geneontology.org/formats/oboInOwl#")
_LABELS = (SKOS.prefLabel, RDFS.label)
_SYNONYMS = (SKOS.altLabel, _OBO.hasExactSynonym, _OBO.hasSynonym)
_DEFINITIONS = (SKOS.definition, URIRef("http://purl.obolibrary.org/obo/IAO_0000115"), RDFS.comment)
_EVERYTHING = (OWL.Thing, RDFS.Resource)
_CODE = re.compile(r"\d{4}")  # in a name such as CAO_00587, which says nothing without a label


def read_owl(path: Path, graph: Graph) -> Statements:
    stated = Statements([path])
    classes = {
        node for kind in (OWL.Class, RDFS.Class, SKOS.Concept) for node in graph.subjects(RDF.type, kind)
    }
    retired = {node for node, flag in graph.subject_objects(OWL.deprecated) if str(flag).lower() == "true"}
    left_out = {*retired, *_EVERYTHING}
    for entry, relation, target in _links(graph):
        if isinstance(entry, URIRef) and isinstance(target, URIRef) and not {entry, target} & left_out:
            stated.link(str(entry), relation, str(target))
            classes |= {entry, target}
    for node in sorted(node for node in classes - left_out if isinstance(node, URIRef)):
        names = _texts(graph, node, _LABELS)
        if names or (node, None, None) in graph or not _CODE.search(_own_name(node)):
            name, *others = names or [_own_name(node)]
            definition = next(iter(_texts(graph, node, _DEFINITIONS)), None)
            stated.entries[str(node)] = Entry(
                name, None, [*others, *_texts(graph, node, _SYNONYMS)], definition
            )
    if imports := sorted(map(str, graph.objects(None, OWL.imports))):
        stated.notes.append(f"What it imports was not read: {some(imports, 3)}.")
    return stated


def _links(graph: Graph) -> Iterator[tuple[Node, str, Node]]:
    relations = {predicate: _relation(graph, predicate) for predicate in graph.predicates(unique=True)}
    for predicate, relation in relations.items():
        if predicate in (RDFS.subClassOf, OWL.equivalentClass):
            for entry, expression in graph.subject_objects(predicate):
                yield from ((entry, *implied) for implied in _implied(graph, expression))
        elif known_relation(relation):
            yield from ((entry, relation, target) for entry, target in graph.subject_objects(predicate))
    yield from ((second, "kind_of", first) for first, second in graph.subject_objects(OWL.equivalentClass))


def _implied(graph: Graph, expression: Node) -> Iterator[tuple[str, Node]]:
    """The links of any class that lies within the expression: a class, a restriction or an intersection."""
    pending, seen = [expression], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, URIRef) and node != RDF.nil:
            yield "kind_of", node
            continue
        for predicate in (OWL.intersectionOf, RDF.first, RDF.rest):
            pending += graph.objects(node, predicate)
        for restricted in graph.objects(node, OWL.onProperty):
            if isinstance(restricted, URIRef):
                relation = _relation(graph, restricted)
                yield from ((relation, target) for target in graph.objects(node, OWL.someValuesFrom))


def _relation(graph: Graph, predicate: Node) -> str:
    names = [*_texts(graph, predicate, _LABELS), _own_name(predicate)]
    return next(filter(known_relation, names), names[0])


def _texts(graph: Graph, node: Node, predicates: tuple[URIRef, ...]) -> list[str]:
    """Those in English or in no language, as vocabularies are English; or else all."""
    texts = [
        text
        for predicate in predicates
        for text in sorted(graph.objects(node, predicate), key=str)
        if isinstance(text, Literal) and text.strip()
    ]
    english = [text for text in texts if (text.language or "en").lower().startswith("en")]
    return [str(text) for text in english or texts]


def _own_name(node: Node) -> str:
    """The end of its address, with WorkingMemory as two words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(re.split("[#/:]", str(node).rstrip("#/"))[-1]))
