import pytest

from ttllcap_hf.corpora.captions import read_captions


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_captions([path], **options))

    return read
