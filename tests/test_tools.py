import numpy as np
import pytest

from passerby.audience.types import Box
from tools.evaluation.signage_ap import signage_ap
from tools.evaluation.tracking_scores import Truth, score
from tools.labels import LabelError, read_labels
from tools.terms import name_of_set, terms_of


def labels(folder, text):
    (folder / "é 1.jpg").touch()
    (folder / "labels.csv").write_bytes(text.encode())
    return read_labels(folder)


@pytest.mark.parametrize(
    "text",
    [
        "file,age,gender,smile\né 1.jpg,31.5,female,yes\n",
        "\ufeffFile;Age;Gender;Smile;Notes\r\né 1.jpg;31,5;Female;TRUE;\r\n;;;;\r\n",
        'My faces\n\nfile\tage\tgender\tsmile\n"é 1.jpg"\t 31.5 \tfemale\t1',
    ],
)
def test_labels_as_spreadsheets_save_them(tmp_path, text):
    (row,) = labels(tmp_path, text)
    assert (row.file.name, row.age, row.gender, row.smile, row.beard) == (
        "é 1.jpg",
        31.5,
        "female",
        True,
        None,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age\né 1.jpg,old", "line 2: age = 'old'"),
        ("file,age\né 1.jpg,31,5", "line 2: more cells"),
        ("file,gender\n\né 2.jpg,male", "line 3: file: there is no image"),
        ("name,age\né 1.jpg,3", "named 'file'"),
    ],
)
def test_bad_labels_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(LabelError, match=message):
        labels(tmp_path, text)


def test_signage_ap_follows_the_protocol():
    truth = np.float32([(0, 0, 30, 30, 1), (100, 0, 30, 30, 1), (200, 0, 10, 10, 1)])
    too_small, false_alarm = [(200, 0, 10, 10, 0.95), (300, 0, 10, 10, 0.95)], (400, 0, 30, 30, 0.8)
    found = np.float32([*too_small, (0, 0, 30, 30, 0.9), false_alarm, (100, 0, 30, 30, 0.7)])
    assert signage_ap(lambda _: found, [(None, truth)]) == pytest.approx((1 + 2 / 3) / 2)


def test_the_strictest_source_sets_the_terms():
    assert name_of_set("mine", [True, True]) == "mine, open photos"
    assert terms_of(["fairface", "YuNet-n", "mine, open photos"])["terms"] == "open"
    assert terms_of(["fairface", name_of_set("mine", [True, None])])["terms"] == "unstated"
    assert terms_of(["mine", "utkface"])["terms"] == "non-commercial"


def test_bodies_are_scored_by_the_protocol():
    walker, far, small = Box(0.1, 0.2, 0.1, 0.5), Box(0.5, 0.4, 0.02, 0.1), Box(0.8, 0.4, 0.02, 0.1)
    truth = [Truth([1, 2], np.float32([walker, far]), np.array([True, False]))] * 4
    swapped = [{7: walker, 9: far}] * 3 + [{8: walker, 10: small, 11: walker._replace(x=0.6)}]
    assert score(swapped, truth) == pytest.approx((2 * 3 / (4 + 5), 3, 5 / 4))
