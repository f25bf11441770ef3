import pytest

from probdb.data_loaders.atlases.atlas import read_atlas
from probdb.errors import Error
from tests.data_loaders.atlases.images import GRID, rows, slabs, soft_slabs

NAMED = [(1, "Left A"), (2, "Right B"), (3, "C")]
SIDED = [(1, "A_L"), (2, "A_R"), (3, "C")]
PLAIN = [(1, "A_L"), (2, "B_R"), (3, "C")]


def fsl_xml(kind, *entries):
    labels = "".join(f'<label index="{index}" x="1" y="2" z="3">{name} </label>' for index, name in entries)
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
        f"<atlas><header><type>{kind}</type></header><data>{labels}</data></atlas>"
    )


@pytest.fixture
def read(tmp_path):
    def read(name, text, image=None):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return read_atlas(slabs(0, 1, 2, 3) if image is None else image, tmp_path / name, GRID, "test")

    return read


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "index,name\n3,C\n1,Left A\n2,Right B\n", NAMED),
        ("a.csv", "\ufeffROI Label;ROI Name;\r\n1;Left A;\r\n\r\n2;Right B;\r\n3;C;\r\n", NAMED),
        ("a.csv", "My atlas,\n,\nidx,label\n1.0,Left A\n2.0,Right B\n3.0,C\nSource: a paper,\n", NAMED),
        ("a.csv", ",hemisphere,name,id,x\n0,L,Left A,1,3\n1,R,Right B,2,1\n2,L,C,3,2\n", NAMED),
        ("a.csv", "Bezeichnung,Nummer\nC,3\nLeft A,1\nRight B,2\n", NAMED),
        ("a.csv", "Version,2\nid,size,name\n,(mm3),\n1,8,Left A\n2,8,Right B\n3,8,C\n", NAMED),
        ("a.csv", "1,Left A\n2,Right B\n3,C\n", NAMED),
        ("a.csv", "name\nLeft A\nRight B\nC\n", NAMED),
        ("a.csv", "name,x,y,z\nLeft A,3,1,2\nRight B,2,2,3\nC,1,3,1\n", NAMED),
        (
            "a.tsv",
            "id\tcolor\tname\n0\t#000000\tNone\n1\t#aa0000\tLeft A\n2\t#ab0000\tRight B\n3\t#ac0000\tC",
            NAMED,
        ),
        ("a.txt", "index\tname\n1\tLeft A\n2\tRight B\n3\tC\n", NAMED),
        ("a.txt", "1,Left A\n2,Right B\n3,C\n", NAMED),
        ("a.txt", "index name\n1 Left A\n2 Right B\n3 C\n", NAMED),
        ("a.txt", "Left A\nRight B\nC\n", NAMED),
        ("a.txt", "Background\nLeft A\nRight B\nC\n", NAMED),
        ("a.txt", "Gyrus, front\nGyrus, back\nC\n", [(1, "Gyrus, front"), (2, "Gyrus, back"), (3, "C")]),
        ("a.txt", "Region 1\nRegion 2\nRegion 3\n", [(1, "Region 1"), (2, "Region 2"), (3, "Region 3")]),
        ("a.txt", "1 Area 4\n2 Area 6\n3 Area 8\n", [(1, "Area 4"), (2, "Area 6"), (3, "Area 8")]),
        ("a.txt", "1 BA 1\n2 BA 2\n3 BA 3\n", [(1, "BA 1"), (2, "BA 2"), (3, "BA 3")]),
        (
            "a.txt",
            "#No. Name R G B A\n0 Unknown 0 0 0 0\n1  A_L\t9 8 7 0\n2 B_R 1 2 3 0\n3 C 4 5 6 0\n9 D 1 1 1 0",
            PLAIN,
        ),
        ("a.txt", "1 A_L 2001\r\n2 B_R 2002\r\n3 C 2101\r\n", PLAIN),
        ("a.txt", "1 A_L 1\n2 B_R 2\n3 C_1 3\n", [*PLAIN[:2], (3, "C_1")]),
        ("a.txt", "1 A_L 2\n2 B_R 3\n3 C 4\n", PLAIN),
        ("a.txt", "1 A_L 2001\n2 B_R 2002\n3 C 901\n", PLAIN),
        ("a.txt", "0 Background\n1 Left A 12\n2 Right B 7\n3 C 9\n", NAMED),
        ("a.txt", "1 Left A 12 0.5\n2 Right B 7 0.25\n3 C 9 1\n", NAMED),
        ("a.txt", "1 Left A #aa0000\n2 Right B #00aa00\n3 C #0000aa\n", NAMED),
        ("a.txt", "1  Left A   LA\n2  Right B  RB\n3  C        C\n", NAMED),
        ("a.txt", "1 A_L frontal lobe\n2 B_R insula\n3 C insula\n", PLAIN),
        ("a.txt", "1 Area 4 12\n2 Area 6 7\n3 Area 8 9\n", [(1, "Area 4"), (2, "Area 6"), (3, "Area 8")]),
        (
            "a.txt",
            "1 Front pole\n2 Back pole\n3 Lobule 6\n",
            [(1, "Front pole"), (2, "Back pole"), (3, "Lobule 6")],
        ),
        ("a.csv", "Area,Label ID.L,Label ID.R\nA,1,2\nC,3,3\n", SIDED),
        ("a.csv", "No,region,right,left\n1,A,2,1\n2,C,3,3\n", SIDED),
        ("a.csv", "name,lh_index,rh_index,R,G,B\nA_L(R),1,2,9,9,9\nC,3,3,7,7,7\n", SIDED),
        ("a.csv", "LeftName,LeftID,RightName,RightID\nLeft A,1,Right B,2\nC,3,,\n", NAMED),
        ("a.csv", "id,name,volume L,volume R\n1,Left A,9,8\n2,Right B,7,6\n3,C,5,4\n", NAMED),
        ("a.txt", "A_L\n1 9 8 7 255\nB_R\n2 1 2 3 255\nC\n3 4 5 6 255\n", PLAIN),
        ("a.lut", "1 0.5 0.1 0.2 Left A\n2 0 1 1 Right B\n3 1 0 0 C\n", NAMED),
        (
            "a.label",
            '0 0 0 0 0 0 0 "Clear Label"\n1 9 0 0 1 1 1 "Left A"\n2 0 9 0 1 1 1 "Right B"\n3 0 0 9 1 1 1 "C"',
            NAMED,
        ),
        ("a.xml", fsl_xml("Probabilistic", (0, "Left A"), (1, "Right B"), (2, "C")), NAMED),
        ("a.xml", fsl_xml("Probabalistic", (0, "Left A"), (1, "Right B"), (2, "C")), NAMED),
        ("a.xml", fsl_xml("Label", (0, "Unclassified"), *NAMED), NAMED),
        (
            "a.xml",
            "<atlas>"
            + "".join(f"<label><index>{i}</index><name>{n}</name></label>" for i, n in NAMED)
            + "</atlas>",
            NAMED,
        ),
    ],
)
def test_every_form_names_the_same_regions(read, name, text, expected):
    atlas = read(name, text)
    assert rows(atlas.regions, "label", "region") == expected
    assert atlas.warnings == ()


@pytest.mark.parametrize(
    "text",
    ["1 A_L 2001\n2 B_R 2002\n3 C 2101\n", "FA\tA_L\t2001\nFB\tB_R\t2002\nF1\tC\t2101\n", "A_L\nB_R\nC"],
)
def test_an_image_with_codes_finds_them(read, text):
    atlas = read("aal.txt", text, slabs(2101, 0, 2001, 2002))
    assert rows(atlas.region_voxels, "x", "region") == [(0, "C"), (4, "A_L"), (6, "B_R")]


def test_a_list_may_name_labels_that_the_image_lacks(read):
    assert rows(read("a.txt", "A\nB\nC\n", slabs(1, 3)).regions, "label", "region") == [(1, "A"), (3, "C")]


def test_numbers_from_zero_are_shifted_with_a_warning(read):
    atlas = read("a.csv", ",name\n0,Left A\n1,Right B\n2,C\n")
    assert rows(atlas.regions, "label", "region") == NAMED
    assert "from 0" in atlas.warnings[0]


def test_an_unnamed_label_keeps_its_number(read):
    atlas = read("a.csv", "id,name\n1,A\n3,C\n")
    assert rows(atlas.regions, "label", "region") == [(1, "A"), (2, "2"), (3, "C")]
    assert "such as 2" in atlas.warnings[0]


@pytest.mark.parametrize(
    "text",
    ["id,name\n2,B\n1,A\n", "id,name\n1,B\n0,A\n", "id,name\n0,Background\n1,A\n2,B", "id,name\n17,A\n9,B"],
)
def test_volumes_are_counted_from_zero_or_one(read, text):
    atlas = read("a.csv", text, soft_slabs([0.5, 0], [0, 0.5]))
    assert rows(atlas.region_voxels, "x", "region") == [(0, "A"), (2, "B")]


def test_fsl_probabilities_are_percentages(read):
    atlas = read("a.xml", fsl_xml("Probabilistic", (0, "A"), (1, "B")), soft_slabs([100, 12.5], [0, 50]))
    assert rows(atlas.region_voxels, "x", "region", "weight") == [(0, "A", 1), (2, "A", 0.125), (2, "B", 0.5)]


def test_regions_that_share_a_name_stay_distinct(read):
    atlas = read("a.csv", "id,name,network\n1,V,a\n2,V,b\n3,V (2),b\n")
    assert len(rows(atlas.regions, "region")) == 3
    assert rows(atlas.network_regions, "network", "region")[0] == ("a", "V (1)")


def test_each_network_column_is_a_scheme_and_placeholders_are_none(read):
    atlas = read("a.csv", "id,name,Network,yeo_networks7\n1,NA,Vis,1\n2,B,No network found,n/a\n3,C,,2.0\n")
    assert rows(atlas.network_regions, "scheme", "network", "region") == [
        ("Network", "Vis", "NA"),
        ("yeo_networks7", "1", "NA"),
        ("yeo_networks7", "2", "C"),
    ]


def test_a_blank_name_and_networks_spelled_in_two_ways_are_warned_of(read):
    blank, spelling = read("a.csv", "id,name,network\n1,A,Default\n2,,default\n3,C,Vis\n").warnings
    assert "no name for 1 region, such as 2" in blank
    assert "'Default' and 'default'" in spelling


def test_schaefer_names_carry_their_networks(read):
    names = ["7Networks_LH_Vis_1", "7Networks_RH_Vis_1", "7Networks_RH_Default_PFC_2"]
    atlas = read("order.txt", "".join(f"{i}\t{name}\t120\t18\t{i}\t0\n" for i, name in enumerate(names, 1)))
    assert rows(atlas.network_regions, "region", "scheme", "network") == [
        (names[0], "network7", "Vis"),
        (names[2], "network7", "Default"),
        (names[1], "network7", "Vis"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.csv", "id,name\n1,A\n2,B\n2,C\n", 4, "also on line 3"),
        ("a.csv", "id,name\n1,A\n2.5,B\n3,C\n", 3, "not a whole number"),
        ("a.csv", "id,name\nn/a,A\n2,B\n3,C\n", 2, "not a whole number"),
        ("a.csv", "id,name\n1,A\n,B\n3,C\n", 3, "no number"),
        ("a.csv", "id,name\n1,A\n2,B, front\n3,C\n", 3, "more cells"),
        ("a.csv", "id,name\n7,A\n8,B\n3,C\n", None, "no entry for 2"),
        ("a.csv", "id,name\n", None, "no regions"),
        ("a.csv", "1,0.5\n2,0.1\n3,0.7\n", None, "no column of region names"),
        ("a.txt", "", None, "no regions"),
        ("a.txt", "A\nB\nC\nD\n", None, "lists 4 names"),
        ("a.txt", "1 A 1 2 3 0\n2 B 1 2 3 0\n3 C 1\n", 3, "not laid out"),
        ("a.xml", "<atlas>\n<label index='1'>A", 2, "not valid XML"),
        ("a.xml", "<html/>", None, "no <label>"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(read, name, text, line, cause):
    with pytest.raises(Error, match=cause) as caught:
        read(name, text)
    assert caught.value.file.endswith(name)
    assert caught.value.line == line


def test_labels_of_another_soft_atlas_are_refused(read):
    with pytest.raises(Error, match="3 regions, but the image has 2 volumes"):
        read("a.txt", "A\nB\nC\n", soft_slabs([1, 0], [0, 1]))
