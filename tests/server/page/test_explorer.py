"""The explorer in a real browser, on the synthetic demo database."""

import base64
import re
from zipfile import ZipFile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import probdb
from tests.analyses.ale.synthetic import experiments, sleuth
from tests.server.page.using import MARKUP, downloaded, run, shown_rows, visit

pytestmark = pytest.mark.long


def card(page, title):
    found = page.get_by_role("region", name=title, exact=True)
    expect(found).not_to_have_attribute("aria-busy", "true")
    return found


def rows_in(page, title):
    return (
        card(page, title)
        .locator("tbody tr")
        .evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.innerText))")
    )


def titled(page, title):
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def search(page, text, box="Search"):
    page.get_by_role("combobox", name=box).fill(text)
    page.keyboard.press("Enter")


def assert_draws(page, expected, title="Map"):
    """As many voxels as the map has, and its largest cluster."""
    count = np.count_nonzero(expected.to_arrow()["association"].to_numpy())
    expect(card(page, title).locator(".legend")).to_contain_text(f"{count:,} voxels shown")
    first, cells = expected.clusters.to_pandas().iloc[0], rows_in(page, "Clusters")[0]
    assert [cell.replace("−", "-") for cell in cells[:4]] == [
        f"{first.x:g}, {first.y:g}, {first.z:g}",
        first.region or "Explore",
        f"{first.volume_mm3:,.0f}",
        f"{first.z_score:.2f}",
    ]


def drop(page, files):
    """`files` maps names to contents."""
    page.get_by_role("combobox", name="Search").wait_for()
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, text] of files)
                transfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], name));
            return transfer;
        }""",
        [[name, base64.b64encode(content).decode()] for name, content in files.items()],
    )
    page.locator("#explorer").dispatch_event("drop", {"dataTransfer": transfer})


def test_a_word_gives_its_map_clusters_and_studies(page, served, db, tmp_path):
    page.goto(served.address)
    expect(page.get_by_role("combobox", name="Search")).to_be_focused()
    search(page, "words")
    expected = db.map("words")
    assert_draws(page, expected)
    studies = db.sql(
        """SELECT study, title FROM term_weights JOIN studies USING (study)
        WHERE term = 'words' AND weight >= 0.001 ORDER BY weight DESC"""
    ).to_pandas()
    expect(card(page, "Studies").locator(".top > .quiet")).to_have_text(f"{len(studies):,}")
    assert rows_in(page, "Studies")[0][0].startswith(studies.title[0])
    link = page.get_by_role("link", name="DOI").first
    expect(link).to_have_attribute("href", f"https://doi.org/10.0000/%3C{studies.study[0]}%3E%23")

    page.get_by_label("Column").select_option("Forward: P(activity | studies)")
    image = nib.load(downloaded(page, "NIfTI", tmp_path)).get_fdata()
    np.testing.assert_allclose(image, expected.to_nifti("prob").get_fdata(), rtol=1e-6)
    assert Image.open(downloaded(page, "Figure", tmp_path)).width > 500
    assert len(pd.read_csv(downloaded(card(page, "Clusters"), "CSV", tmp_path))) == len(expected.clusters)
    assert set(pd.read_csv(downloaded(card(page, "Studies"), "CSV", tmp_path)).study) == set(studies.study)

    page.get_by_role("link", name="Open as program").click()
    expect(page.get_by_label("$name")).to_have_value("words")
    run(page)
    assert float(shown_rows(page)[0]["z_score"]) == pytest.approx(expected.to_pandas().z_score[0])
    page.go_back()
    titled(page, "words")
    page.reload()
    assert_draws(page, expected)
    assert served.token not in page.url


def test_the_box_finds_topics_concepts_and_regions(page, served, db):
    page.goto(served.address)
    page.get_by_role("combobox", name="Search").fill("READ")
    page.get_by_role("option").filter(has_text="topic · ").click()
    assert_draws(page, db.map("reading", source="synthetic-topics"))
    search(page, "litera")
    titled(page, "literacy")
    assert_draws(page, db.map(concept="literacy"))
    assert len(rows_in(page, "Studies")) == 10
    search(page, "amygdala")
    expect(page.locator(".heading")).to_contain_text("left_amygdala or right_amygdala")
    assert rows_in(page, "Topics")[0][0] == "emotion"
    search(page, MARKUP)
    expect(page.locator(".matches")).to_contain_text(f"Nothing here has “{MARKUP}”")
    visit(page, served, term=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)


def test_a_place_gives_its_name_words_coactivation_and_studies(page, served, db):
    page.goto(served.address)
    search(page, "(x = −42, y = –56, z = -16)")
    titled(page, "(−42, −56, −16)")
    expect(page.locator(".heading")).to_contain_text("left_fusiform")
    assert_draws(page, db.coactivation((-42, -56, -16)), "Coactivation")
    expect(page.locator(".legend")).to_contain_text("≥")
    decoded = db.decode((-42, -56, -16)).to_pandas()
    for kind, title in {"term": "Terms", "topic": "Topics"}.items():
        best = decoded[decoded.kind == kind][:10]
        assert [row[:2] for row in rows_in(page, title)] == [
            [r.name, f"{r.z_score:.2f}"] for r in best.itertuples()
        ]
    expect(card(page, "Studies").locator(".top > .quiet")).to_have_text(f"{decoded.count_given[0]:,.0f}")

    card(page, "Terms").get_by_role("link", name="letters").click()
    titled(page, "letters")
    page.locator(".axial").click()
    page.get_by_role("link", name="Explore this place").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("(0, −16, ")
    page.go_back()
    titled(page, "letters")


def test_any_two_can_be_compared(page, served, db):
    visit(page, served, term="words")
    page.get_by_role("button", name="Compare with…").click()
    search(page, "heat", "Compare with")
    titled(page, "words versus heat")
    assert_draws(page, db.map("words", versus="heat"))
    expect(page.locator(".legend .cold")).to_be_visible()
    assert len(rows_in(page, "Studies: heat")) == 10

    visit(page, served, region="left_insula", **{"vs.at": "-42,-56,-16"})
    titled(page, "left_insula versus (−42, −56, −16)")
    assert {row[0] for row in rows_in(page, "Topics")[:2]} == {"pain", "reading"}
    visit(page, served, term="heat", **{"vs.region": "left_amygdala"})
    titled(page, "heat versus left_amygdala")
    expect(page.locator(".legend .cold")).to_be_visible()


def test_permutations_show_their_progress_and_can_be_stopped(page, served, db):
    visit(page, served, term="words", permutations=1_000_000)
    expect(page.locator("#progress")).to_contain_text(re.compile(r"\d+%"))
    page.get_by_role("button", name="Stop").click()
    served.wait_until(running=0)
    page.get_by_role("button", name="Correct by permutation").click()
    expect(card(page, "Clusters")).to_contain_text("p (FWE)")
    assert_draws(page, db.map("words", permutations=1000))
    page.get_by_role("link", name="Open as program").click()
    expect(page.get_by_label("Permutations")).to_have_value("1000")


def test_a_dropped_image_is_decoded(page, served, db, tmp_path):
    db.map("heat").to_nifti("z_score").to_filename(path := tmp_path / "z.nii.gz")
    page.goto(served.address)
    drop(page, {f"{MARKUP}.nii.gz": path.read_bytes()})
    titled(page, f"{MARKUP}.nii.gz")
    expected = db.decode(image=path).to_pandas()
    terms = expected[expected.kind == "term"][:10]
    page.reload()
    shown = [[row[0], row[1].replace("−", "-")] for row in rows_in(page, "Terms")]
    assert shown == [[row.name, f"{row.r:.2f}"] for row in terms.itertuples()]
    assert list(pd.read_csv(downloaded(page, "CSV", tmp_path)).r) == pytest.approx(list(expected.r))
    assert Image.open(downloaded(page, "Figure", tmp_path)).width > 500
    page.get_by_role("link", name="Open as program").click()
    run(page)
    assert float(*shown_rows(page)[0].values()) == pytest.approx(expected.r[0], abs=0.02)
    page.go_back()
    drop(page, {"cut.nii.gz": path.read_bytes()[:999]})
    expect(page.get_by_role("alert")).to_contain_text("cut.nii.gz: can't be read as an image")


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_dropped_foci_give_an_ale(page, served, demo_folder, tmp_path):
    foci = sleuth(tmp_path / "foci.txt", made := experiments(centres=[(-38, 20, 0)]))
    sheet = "experiment,task\n" + "".join(f'"{each.name}",{MARKUP}\n' for each in made)
    before = {path: path.stat().st_mtime for path in demo_folder.rglob("*.parquet")}
    page.goto(served.address)
    drop(page, {"~studies.csv": sheet.encode(), f"{MARKUP}.txt": foci.read_bytes()})
    expect(card(page, "What was read")).to_contain_text(
        f"20 experiments, {sum(len(e.foci) for e in made)} foci"
    )
    expect(page.get_by_label("studies.csv")).to_have_value("Sheet of studies")
    assert rows_in(page, "What was read")[0][1:] == [str(made[0].subjects), str(len(made[0].foci)), MARKUP]

    page.get_by_label("Permutations").fill("100")
    page.get_by_role("button", name="Run ALE").click()
    titled(page, "ALE report")
    page.reload()
    report = page.frame_locator("iframe").locator("body")
    (local := probdb.ale(foci, permutations=100)).save(tmp_path / "local")
    expect(report.locator("strong").first).to_contain_text(f"{local.summary['clusters']} cluster")
    assert "probdb-server" not in report.inner_text()
    with ZipFile(downloaded(page, "All files", tmp_path)) as archive:
        archive.extractall(tmp_path / "ale")
    found, expected = (nib.load(tmp_path / name / "ale.nii.gz").get_fdata() for name in ("ale", "local"))
    np.testing.assert_array_equal(found, expected)
    assert Image.open(downloaded(page, "Figure", tmp_path)).width > 500
    assert before == {path: path.stat().st_mtime for path in demo_folder.rglob("*.parquet")}

    page.get_by_role("link", name="Open as program").click()
    run(page)
    assert float(shown_rows(page)[0]["prob"]) == pytest.approx(expected.max(), rel=0.01)
    page.go_back()
    page.go_back()
    expect(card(page, "What was read")).to_contain_text("20 experiments")


def test_the_page_asks_for_the_columns_and_the_space_of_a_table(page, served):
    rows = "".join(f"s{row // 2},{row},-30,20,{row + 8},a\n" for row in range(6))
    page.goto(served.address)
    drop(page, {"odd.csv": f"who,p,q,r,s t,u\n{rows}".encode()})
    expect(page.get_by_role("alert")).to_contain_text("under Columns")
    page.get_by_label("Columns").fill("study=who, x=q y=r z=s t")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("under Space")
    page.get_by_label("Space", exact=True).select_option("MNI")
    expect(card(page, "What was read")).to_contain_text("3 experiments, 6 foci")
