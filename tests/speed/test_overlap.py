import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.speed.overlap import overlapped
from ttllcap_hf.support.processes import batched


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("making", "using"), [(0, 0), (0, 0.02), (0.004, 0.01), (0.004, 0)])
def test_each_batch_gets_its_own_items_whichever_side_is_quicker(making, using):
    made = (time.sleep(making) or -item for item in range(23))
    batches = list(batched(range(23), 5))
    results = overlapped(batches, made, lambda batch, own: time.sleep(using) or (batch, own))
    assert list(results) == [(batch, [-item for item in batch]) for batch in batches]


def test_the_threads_are_shared_only_while_both_sides_work():
    has_begun = threading.Event()

    def make():
        yield torch.get_num_threads()
        has_begun.set()
        yield torch.get_num_threads()

    def use(_, own):
        assert has_begun.wait(60)
        with ThreadPoolExecutor(1) as newcomer:
            return *own, torch.get_num_threads(), newcomer.submit(torch.get_num_threads).result()

    seen = [(*counts, torch.get_num_threads()) for counts in overlapped([[0], [1]], make(), use)]
    assert seen == [(3, 2, 3, 3), (1, 3, 3, 3)]


def test_a_fault_on_either_side_arrives_and_gives_the_threads_back():
    for made, use in (((1 / item for item in (1, 0)), lambda *_: time.sleep(0.02)), (iter([1, 2]), lambda *_: 1 / 0)):
        with pytest.raises(ZeroDivisionError):
            list(overlapped([[0], [1]], made, use))
        assert torch.get_num_threads() == 3


def test_photos_of_several_batches_get_their_own_captions_and_errors(checkpoint, photo_paths):
    pipeline, paths = load_captioner(checkpoint, int8=True), photo_paths * 6
    assert pipeline.model.has_short_steps and pipeline.captioner.batch_size() < len(paths)
    alone = [pipeline(path) for path in photo_paths]
    assert pipeline(paths) == alone * 6
    with pytest.raises(TTLLCapError, match="absent.png"):
        pipeline([*paths, "absent.png"])
    mixed = [photo_paths[0], "first.png", "second.png", photo_paths[1], "third.png"]
    found = [each for batch in pipeline.captioner.caption_photos(mixed, 2) for each in batch]
    assert [found[at].text for at in (0, 3)] == [rows[0]["generated_text"] for rows in alone[:2]]
    assert all(mixed[at] in str(found[at]) for at in (1, 2, 4))
