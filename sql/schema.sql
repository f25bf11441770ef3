-- The studies of the corpus: articles, or the experiments of a file of foci.
CREATE TABLE studies (
    study VARCHAR NOT NULL, -- The study's name; a PubMed id in Neurosynth and NeuroQuery.
    title VARCHAR, -- The title.
    authors VARCHAR, -- The authors.
    year BIGINT, -- The year of publication.
    journal VARCHAR, -- The journal.
    doi VARCHAR, -- The digital object identifier.
    subjects BIGINT, -- The number of subjects.
    paper VARCHAR, -- The same text for all experiments of one paper.
    subject_group VARCHAR, -- The same text for experiments that are taken to share their subjects.
    UNIQUE (study)
);

-- One row per peak of the source, repeats included.
CREATE TABLE peaks (
    study VARCHAR NOT NULL, -- The study that reports the peak.
    analysis VARCHAR, -- The table or contrast that it stands in.
    x DOUBLE NOT NULL, -- Left to right, in MNI mm, not rounded.
    y DOUBLE NOT NULL, -- Back to front, in MNI mm, not rounded.
    z DOUBLE NOT NULL, -- Bottom to top, in MNI mm, not rounded.
    space VARCHAR NOT NULL, -- The space as reported: MNI, TAL, BRETT or UNKNOWN (taken as MNI).
    reported_x DOUBLE NOT NULL, -- x as reported.
    reported_y DOUBLE NOT NULL, -- y as reported.
    reported_z DOUBLE NOT NULL, -- z as reported.
    line BIGINT -- The peak's line in its file, where the format has lines.
);

-- The distinct voxel centres nearest to each study's peaks, inside the mask or not.
CREATE TABLE reported_peaks (
    study VARCHAR NOT NULL, -- The study that reports a peak here.
    x DOUBLE NOT NULL, -- The voxel centre, left to right, in MNI mm.
    y DOUBLE NOT NULL, -- The voxel centre, back to front, in MNI mm.
    z DOUBLE NOT NULL, -- The voxel centre, bottom to top, in MNI mm.
    UNIQUE (study, x, y, z)
);

-- The voxels of the mask.
CREATE TABLE voxels (
    x DOUBLE NOT NULL, -- The voxel centre, left to right, in MNI mm.
    y DOUBLE NOT NULL, -- The voxel centre, back to front, in MNI mm.
    z DOUBLE NOT NULL, -- The voxel centre, bottom to top, in MNI mm.
    i BIGINT NOT NULL, -- The index on the mask image's first axis, from 0.
    j BIGINT NOT NULL, -- The index on the mask image's second axis, from 0.
    k BIGINT NOT NULL, -- The index on the mask image's third axis, from 0.
    UNIQUE (x, y, z),
    UNIQUE (i, j, k)
);

-- The topics of each topic model.
CREATE TABLE topics (
    model VARCHAR NOT NULL, -- The topic model.
    topic VARCHAR NOT NULL, -- The topic's name.
    words VARCHAR, -- The topic's most typical words.
    UNIQUE (model, topic)
);

-- How much each study is about each topic. Loadings of 0 have no row.
CREATE TABLE topic_loadings (
    model VARCHAR NOT NULL, -- The topic model.
    topic VARCHAR NOT NULL, -- The topic's name.
    study VARCHAR NOT NULL, -- The study.
    prob DOUBLE NOT NULL, -- The probability of the topic, given the study.
    UNIQUE (model, topic, study)
);

-- The weight of each term in each study's text. Weights of 0 have no row.
CREATE TABLE term_weights (
    vocabulary VARCHAR NOT NULL, -- The vocabulary.
    term VARCHAR NOT NULL, -- The term.
    study VARCHAR NOT NULL, -- The study.
    weight DOUBLE NOT NULL, -- The tf-idf weight or the count, as in the source.
    UNIQUE (vocabulary, term, study)
);

-- The studies that a topic model or a vocabulary does not cover: it was never applied to them.
CREATE TABLE unscored_studies (
    source VARCHAR NOT NULL, -- The topic model or the vocabulary.
    study VARCHAR NOT NULL, -- The study.
    UNIQUE (source, study)
);

-- The regions of each atlas.
CREATE TABLE regions (
    atlas VARCHAR NOT NULL, -- The atlas.
    region VARCHAR NOT NULL, -- The region's name, unique in its atlas.
    label BIGINT NOT NULL, -- The region's value in a 3D atlas, or its volume's number in a 4D one.
    UNIQUE (atlas, region)
);

-- The voxels of each region, cut to the mask.
CREATE TABLE region_voxels (
    atlas VARCHAR NOT NULL, -- The atlas.
    region VARCHAR NOT NULL, -- The region's name.
    x DOUBLE NOT NULL, -- The voxel centre, left to right, in MNI mm.
    y DOUBLE NOT NULL, -- The voxel centre, back to front, in MNI mm.
    z DOUBLE NOT NULL, -- The voxel centre, bottom to top, in MNI mm.
    weight DOUBLE NOT NULL, -- 1 in an atlas of labels; the map's value, never 0, in a soft one.
    strongest BOOLEAN NOT NULL, -- Whether this is the atlas's strongest region at the voxel.
    UNIQUE (atlas, region, x, y, z)
);

-- The network of each region, in each of an atlas's schemes.
CREATE TABLE network_regions (
    atlas VARCHAR NOT NULL, -- The atlas.
    scheme VARCHAR NOT NULL, -- The column of the labels file that names the networks.
    network VARCHAR NOT NULL, -- The network's name.
    region VARCHAR NOT NULL, -- The region's name.
    UNIQUE (atlas, scheme, network, region)
);

-- The concepts and tasks of each ontology.
CREATE TABLE ontology_entries (
    ontology VARCHAR NOT NULL, -- The ontology.
    kind VARCHAR NOT NULL, -- concept or task.
    entry VARCHAR NOT NULL, -- Its name, in lower case.
    definition VARCHAR, -- Its definition.
    UNIQUE (ontology, kind, entry)
);

-- The terms that stand for each concept or task.
CREATE TABLE ontology_names (
    ontology VARCHAR NOT NULL, -- The ontology.
    kind VARCHAR NOT NULL, -- concept or task.
    entry VARCHAR NOT NULL, -- Its name.
    spelling VARCHAR NOT NULL, -- Its name or a synonym, as a vocabulary may spell it.
    UNIQUE (ontology, kind, entry, spelling)
);

-- The links that each ontology states.
CREATE TABLE ontology_links (
    ontology VARCHAR NOT NULL, -- The ontology.
    kind VARCHAR NOT NULL, -- Whether the link starts at a concept or at a task.
    entry VARCHAR NOT NULL, -- Where it starts.
    relation VARCHAR NOT NULL, -- kind_of, part_of, measures, or another of the source's.
    target VARCHAR NOT NULL, -- Where it ends.
    UNIQUE (ontology, kind, entry, relation, target)
);

-- One row per file that the present data was loaded from.
CREATE TABLE sources (
    kind VARCHAR NOT NULL, -- mask, corpus, terms, atlas, ontology or table.
    name VARCHAR NOT NULL, -- The name that it was loaded under.
    file VARCHAR, -- The file's name; null for data that came from memory.
    checksum VARCHAR, -- The file's SHA-256.
    options VARCHAR NOT NULL, -- The options of the load, as JSON.
    counts VARCHAR NOT NULL, -- What the load stored, as JSON.
    loaded VARCHAR NOT NULL -- When it was loaded, in UTC (ISO 8601).
);
