import pytest

from ttllcap_hf import TTLLCapError
from ttllcap_hf.language.aspects import read_aspects, users_aspects

CLEAN = "pose of a bird\tin flight\tperched\nsize\tno\t10\n"


@pytest.mark.parametrize(
    "text",
    [
        "pose of a bird: in flight, perched\nsize: no, 10",
        "\ufeff# Mine\r\n\r\npose of a bird:\tin flight;  perched.\r\nsize: no, 10,\r\n",
        "pose of a bird:\n  - in flight\n  - perched\nsize: [no, 10]\n",
        '{"pose of a bird": ["in flight", "perched"], "size": ["no", 10]}',
        "pose of a bird:in flight,perched\nsize:no,10",
        "pose of a bird:\nin flight\nperched\n\nsize:\nno\n10\n",
        "pose of a bird: in flight\npose of a bird: perched\nsize: no, 10",
    ],
)
def test_a_file_is_read_as_people_write_it(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_aspects(tmp_path / "a.txt") == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"in flight\nperched", "line 1 belongs to no aspect"),
        (b"pose:", "no phrases for 'pose'"),
        (b"", "has no aspects"),
        (b'{"pose": {"a": 1}}', "a list of phrases"),
        ("pose: perché".encode("utf-16"), "not UTF-8"),
        (b"pose: " + b"a," * 1001, "more than 1,000 phrases"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(TTLLCapError, match=f"a.txt.*{message}"):
        read_aspects(tmp_path / "a.txt")


def test_an_aspect_of_a_thing_is_asked_of_that_thing_alone():
    flying, _ = users_aspects(CLEAN)["your pose of a bird"]
    assert (flying.probes, flying.needs) == (("a bird in flight",), "bird")
