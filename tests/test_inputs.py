import base64
import io
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageSequence
from running import refused
from transformers.pipelines.pt_utils import KeyDataset

from ttllcap_hf import TTLLCapError, load_captioner


class Photos(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/silent":
            self.rfile.read()  # Until the client gives up.
        elif self.path in ("/moved", "/huge", "/endless"):
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/red_square.png")
            if self.path == "/huge":
                self.send_header("Content-Length", str(10**9))
            self.end_headers()
            with suppress(OSError):
                while self.path == "/endless":
                    self.wfile.write(bytes(10**6))
        else:
            super().do_GET()


@pytest.fixture(scope="module")
def site(photos):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Photos, directory=photos)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def expected(captioner, photo_paths):
    return captioner(photo_paths)


def test_every_kind_of_image_gives_the_same_vector_and_caption(captioner, photos, site):
    path = photos / "red_square.png"
    data, array = path.read_bytes(), np.array(Image.open(path))
    text, tensor, written = base64.b64encode(data).decode(), torch.from_numpy(array).permute(2, 0, 1), io.BytesIO()
    written.write(data)
    with path.open("rb") as file:
        kinds = [
            *(str(path), Image.open(path), data, bytearray(data), memoryview(data), file, written),
            *(text, text.rstrip("="), base64.encodebytes(data).decode(), f"data:image/png;base64,{text}"),
            *(array, array / 255, array.astype(float), array.astype(int), array.astype(np.uint16) * 257),
            *(np.dstack([array, np.full(array.shape[:2], 255, np.uint8)]), tensor, (tensor / 255).requires_grad_()),
            *({"bytes": data, "path": "gone.png"}, {"bytes": None, "path": str(path)}),
            *(f"{site}/red_square.png", f"{site}/moved"),
        ]
        vector, caption = captioner.processor.encode_images(path), captioner(path)
        for kind in kinds:
            np.testing.assert_allclose(captioner.processor.encode_images(kind), vector, atol=1e-5)
        assert captioner(kinds) == [caption] * len(kinds)
    assert captioner(images=data) == captioner(tensor) == caption


def test_grey_arrays_are_grey_images(captioner, photo_paths):
    image = Image.open(photo_paths[0]).convert("L")
    grey = np.array(image)
    vectors = captioner.processor.encode_images([image, grey, grey[None], grey[:, :, None], grey / 255])
    np.testing.assert_allclose(vectors, vectors[[0] * 5], atol=1e-5)


def test_every_image_of_a_collection_is_captioned(captioner, photo_paths, expected):
    table = datasets.Dataset.from_dict({"image": photo_paths}).cast_column("image", datasets.Image())
    batch = np.stack([Image.open(path) for path in photo_paths])
    for images in (batch, torch.from_numpy(batch).permute(0, 3, 1, 2), np.array(photo_paths), tuple(photo_paths)):
        assert captioner(images) == expected
    streams = [
        lambda: table["image"],
        lambda: table.cast_column("image", datasets.Image(decode=False))["image"],
        lambda: table.to_iterable_dataset()["image"],
        lambda: KeyDataset(table, "image"),
        lambda: pd.Series(photo_paths, index=range(12, 0, -1)),
        lambda: map(Path, photo_paths),
    ]
    for stream in streams:
        outputs = captioner(stream(), batch_size=5)
        assert not isinstance(outputs, list) and list(outputs) == expected
        assert len(captioner.processor(stream())["input_ids"]) == 12
    assert list(captioner(iter([]))) == list(captioner(KeyDataset([], "image"))) == captioner(batch[:0]) == []


def test_a_stream_may_close_or_refill_what_it_gave(captioner, photo_paths, expected):
    def opened(opener):
        for path in photo_paths:
            with opener(path) as file:
                yield file

    def frames():
        frame = np.array(Image.open(photo_paths[0]))
        for path in photo_paths:
            frame[:] = Image.open(path)
            yield frame

    (first, *others), film = map(Image.open, photo_paths), io.BytesIO()
    first.save(film, "TIFF", save_all=True, append_images=others)
    pages = ImageSequence.Iterator(Image.open(film))
    for images in (opened(partial(open, mode="rb")), opened(Image.open), frames(), pages):
        assert list(captioner(images)) == expected


def test_an_iterator_is_read_a_batch_at_a_time_by_the_beams_in_force(checkpoint, photo_paths):
    waiting = iter(photo_paths * 6)
    next(iter(load_captioner(checkpoint, device="cpu", num_beams=8)(waiting, num_beams=None)))
    assert len(list(waiting)) == 72 - 10


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "NoneType object is not an image"),
        ([b"secret"], "list object is not an image"),
        ({"image": "secret"}, "give the column"),
        (pd.DataFrame({"secret": [1]}), "DataFrame object is not an image"),
        (b"secret" * 999, "bytes object is empty or not an image"),
        ("secret" * 998, "read as base64, is empty or not an image"),
        ("secret!" * 999, "text of 6,993 characters does not exist"),
        ("data:image/png;base64,secret!", "not valid base64"),
        ("photos/gone.jpg", "photos/gone.jpg does not exist"),
        ({"bytes": b"secret", "path": "row.png"}, "row.png is empty"),
        (io.StringIO("secret"), "mode 'rb'"),
        (np.zeros((3, 16, 3), np.uint8), "first or last"),
        (np.zeros((8, 16, 16), np.uint8), "has the shape"),
        (np.zeros((0, 16), np.uint8), "has the shape"),
        (np.full((16, 16), np.nan), "values from nan"),
        (np.full((16, 16), 1.5), "values from 1.5"),
        (torch.linspace(-2, 2, 768).view(3, 16, 16), "not normalised"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_item_is_named_and_not_echoed(captioner, photo_paths, image, message):
    for call in (captioner, captioner.processor):
        with pytest.raises(TTLLCapError, match=rf"^images\[1\]: .*{message}.*Accepted: a path") as caught:
            call([photo_paths[0], image])
        assert "secret" not in str(caught.value) and len(str(caught.value)) < 300


def test_a_damaged_pil_image_and_a_missing_argument_are_named(captioner, photo_paths):
    data = Path(photo_paths[0]).read_bytes()
    with pytest.raises(TTLLCapError, match="^The image can't be read"):
        captioner(Image.open(io.BytesIO(data[: len(data) // 2])))
    for arguments in ({}, {"inputs": data, "images": data}):
        with pytest.raises(TTLLCapError, match="its images once"):
            captioner(**arguments)


@pytest.mark.parametrize(
    ("path", "timeout", "message"),
    [
        ("gone.png?key=secret", None, "gone.png answered with the status 404"),
        ("silent", 0.05, "did not arrive in 0.05 seconds"),
        ("huge", None, "limit of 100 MB"),
        ("endless", None, "limit of 100 MB"),
    ],
)
def test_a_download_is_bounded(captioner, site, path, timeout, message):
    with pytest.raises(TTLLCapError, match=message) as caught:
        captioner(f"{site.replace('//', '//user:secret@')}/{path}", timeout=timeout)
    assert "secret" not in str(caught.value)


def test_the_commands_take_paths_only(ttllcap, checkpoint, captioner, site):
    refused(ttllcap("caption", "--model", checkpoint, f"{site}/red_square.png"), "does not exist")
    ((outcome,),) = captioner.captioner.caption_photos([f"{site}/red_square.png"])
    assert "does not exist" in str(outcome)
