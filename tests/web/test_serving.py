import os
import socket
import sys
from pathlib import Path

import pytest

from ttllcap_hf.support.errors import TTLLCapError
from ttllcap_hf.web.demo.page import serve
from ttllcap_hf.web.demo.stores import KEPT_STORES, MAX_CHARACTERS, PastedStores, parse_captions


def test_a_taken_port_is_one_sentence(ttllcap):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = f"ttllcap: Port {port} of 127.0.0.1 is taken; choose another with --port.\n"
        assert ttllcap("demo", "--port", port) == (1, "", message)


def test_a_missing_extra_is_one_sentence(ttllcap, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    for name in [name for name in sys.modules if name.startswith("ttllcap_hf.web.demo")]:
        monkeypatch.delitem(sys.modules, name)
    message = 'ttllcap: The demo needs its extra; install it with `pip install ".[demo]"` in a clone.\n'
    assert ttllcap("demo", "--port", 0) == (1, "", message)


def test_the_temporary_folder_goes_with_the_server(captioner):
    with serve(captioner):
        folder = Path(os.environ["GRADIO_TEMP_DIR"]).parent
        assert folder.is_dir()
    assert not folder.exists()


def test_a_text_is_indexed_once_and_few_stores_are_kept(captioner, tmp_path):
    stores = PastedStores(own := captioner.captioner, tmp_path)
    first = stores.captioner_for(parse_captions("a red square\na blue stripe"))
    for number in range(KEPT_STORES + 1):
        stores.captioner_for((f"{number} squares",))
        assert stores.captioner_for(parse_captions(" a red  square\r\n\na blue stripe\na red square")) is first
    assert len(list(tmp_path.iterdir())) == KEPT_STORES
    assert stores.captioner_for(parse_captions(" \n")) is own


@pytest.mark.parametrize(("size", "message"), [(10_001, "line 2 has a caption"), (MAX_CHARACTERS, "limit of 200,000")])
def test_long_texts_are_refused(size, message):
    with pytest.raises(TTLLCapError, match=message):
        parse_captions("a square\n" + "a" * size)
