import pytest

pytestmark = pytest.mark.long

both_atlases = pytest.mark.parametrize("difumo", [False, True], ids=["schaefer", "difumo"])


def words_of(topics):
    return {word for topic in topics for word in topic.split("_")}


@both_atlases
def test_each_network_has_its_own_topics(run, difumo):
    rows = run("network_profiles.png", difumo)
    best = rows.groupby("network").head(5)
    words = {network: words_of(part.topic) for network, part in best.groupby("network")}

    assert "working" in words["control"] - words["default mode"]
    assert "social" in words["default mode"] - words["control"] - words["dorsal attention"]
    assert "attention" in words["dorsal attention"] - words["control"] - words["default mode"]
    assert ((best.prob_otherwise < best.prob_low) & (best.prob_low < best.prob)).all()
    assert (best.prob < best.prob_high).all()


@both_atlases
def test_the_word_form_area_is_visual_with_attention_and_reads_with_language(run, difumo):
    rows = run("word_form_area.csv", difumo).groupby("network")

    assert rows.topic.agg(list)[["attention, not language", "language, not attention"]].tolist() == [
        ["42_visual_cortex_sensory"],
        ["37_language_reading_word"],
    ]
    assert rows.topic.first()["language"] == "37_language_reading_word"
    # The paper's numbers of studies.
    assert rows.studies.first()["language, not attention"] == pytest.approx(318, rel=0.05)
    assert rows.studies.first()["language"] == pytest.approx(852, rel=0.05)


@both_atlases
def test_segregation_favours_another_part_of_the_control_network_for_each_topic(run, difumo):
    rows = run("topic_segregation.png", difumo)
    peaks = rows.loc[rows.groupby("process").delta.idxmax()].set_index("process")
    working, retrieval = peaks.loc["working memory"], peaks.loc["memory retrieval"]
    correlations = rows.pivot(index=["x", "y", "z"], columns="process", values="delta").corr().to_numpy()

    assert len(peaks) == 5
    assert working.delta == rows.delta.max() < 0.01
    assert abs(working.x) > 20 and working.z > 20
    assert abs(retrieval.x) < 15 and retrieval.y < -50
    assert (correlations > 0.6).sum() == 5


@both_atlases
def test_default_and_attention_regions_go_with_different_halves_of_the_control_network(run, difumo):
    rows = run("subnetwork_scatter.png", difumo)
    halves = rows.pivot(index=["network", "region"], columns="half", values="prob")
    delta = (halves["FPCN-A"] - halves["FPCN-B"]).rename("delta").reset_index()

    assert len(halves) == (64 if difumo else 400)
    assert (delta[delta.network.str.startswith("Default")].delta > 0).mean() > 0.8
    assert (delta[delta.network.str.startswith("DorsAttn")].delta < 0).mean() > 0.6
    assert ((rows.prob_low < rows.prob) & (rows.prob < rows.prob_high)).all()

    drawn = run("subnetwork_map.png", difumo).set_index("region").delta
    assert 0.2 * len(halves) < len(drawn) < 0.7 * len(halves)
    assert drawn.to_dict() == pytest.approx(delta.set_index("region").delta[drawn.index].to_dict())


def test_the_ale_prior_finds_working_memory_in_the_insula(run):
    rows = run("ale_prior.png").set_index(["x", "y", "z"])

    assert set(rows.topic) == {"9_memory_working_wm"}
    assert rows.index[0] == (34, 22, -2)
    assert rows.prob[36, -50, 46] > 2 * rows.prob[22, -4, -18]  # parietal cortex, amygdala


def test_the_ontology_widens_a_term(run):
    rows = run("ontology.png")
    found = rows[(rows.q_value < 0.05) & (rows.z_score > 0)].groupby("query").size()

    assert found["with narrower terms"] > 1.5 * found["the term alone"] > 0
    assert rows.loc[0, ["query", "x", "y", "z"]].tolist() == ["with narrower terms", 4, 26, 38]
