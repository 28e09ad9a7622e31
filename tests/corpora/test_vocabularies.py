import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import pytest

from ttllcap_hf.corpora.vocabularies import PUBLISHED, read_vocabulary
from ttllcap_hf.support.errors import TTLLCapError

PLACES = "/b/bus_stop 0\n/t/tree_house/outdoor 1"
TENCENT = "category_index\tcategory_id\tindex_of_parent_category\tcategory name\n" + (
    "0\tn00000001\t-1\tbus stop, halt\n1\tn00000002\t0\toutdoor tree house\n2\tn00000003\t0\tbus stop\n"
)
NAMES = ["bus stop", "outdoor tree house"]


@pytest.mark.parametrize(
    "content",
    [
        PLACES,
        f"Places\n{PLACES}",
        TENCENT,
        TENCENT.replace("\t", ";"),
        "\ufeffbus  stop\r\n\r\noutdoor tree house\r\nbus stop",
    ],
)
def test_lists(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content.encode())
    assert read_vocabulary(tmp_path / "a.txt") == NAMES


@pytest.mark.parametrize(
    ("content", "message"),
    [("\n", "no class names"), (f"{PLACES}\nbeach", "line 3 is not a class"), ("1\tbeach", "several columns")],
)
def test_faults(tmp_path, content, message):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(TTLLCapError, match=message):
        read_vocabulary(tmp_path / "a.txt")


def test_unknown_name_lists_the_known_ones():
    with pytest.raises(TTLLCapError, match="'places365' or 'tencent-ml-images'"):
        read_vocabulary("places356")


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.txt").write_text(PLACES, newline="")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a.txt"
        server.shutdown()


def test_url_is_fetched_once(tmp_path, url):
    assert read_vocabulary(url) == NAMES
    (tmp_path / "a.txt").unlink()
    assert read_vocabulary(url) == NAMES
    with pytest.raises(TTLLCapError, match="a.txt2 can't be downloaded"):
        read_vocabulary(f"{url}2")


def test_published_list_is_pinned_and_a_wrong_copy_is_not_kept(tmp_path, url, monkeypatch):
    monkeypatch.setitem(PUBLISHED, "places365", (url, hashlib.sha256(PLACES.encode()).hexdigest()))
    (tmp_path / "a.txt").write_text("Please log in")
    with pytest.raises(TTLLCapError, match="SHA-256"):
        read_vocabulary("places365")
    (tmp_path / "a.txt").write_text(PLACES, newline="")
    assert read_vocabulary("Places365") == NAMES
