import pytest
import world
from transformers import AutoModel, AutoProcessor, AutoTokenizer

from ttllcap_hf.stages.shape import shortened
from ttllcap_hf.stages.wording import Wording


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (9, "a red square in the dark."),
        (7, "a red square in the dark."),
        (6, "a red square in the dark"),
        (5, "a red square."),
        (3, "a red square"),
    ],
)
def test_a_caption_is_cut_where_a_phrase_ends(gpt2, limit, expected):
    wording = Wording(AutoTokenizer.from_pretrained(gpt2), " ", world.CAPTIONS)
    assert shortened("a red square in the dark.", limit, wording) == expected


@pytest.mark.parametrize("limit", [1, 4, 5, 6])
def test_every_route_keeps_to_the_limit_and_ends_whole(captioner, checkpoint, photo_paths, limit):
    settings = {"consensus": 4, "finished_weight": 1.0}
    texts = [best["generated_text"] for (best,) in captioner(photo_paths, max_new_tokens=limit, **settings)]
    processor = AutoProcessor.from_pretrained(checkpoint)
    ids = AutoModel.from_pretrained(checkpoint).generate(**processor(photo_paths, **settings), max_new_tokens=limit)
    assert ids.shape[1] <= limit and processor.batch_decode(ids, skip_special_tokens=True) == texts
    assert limit == 1 or {text.rstrip(" .").split()[-1] for text in texts} <= {*world.SHAPES, "black", "night", "dark"}


def test_a_store_of_one_caption_still_knows_where_english_goes_on(gpt2):
    wording = Wording(AutoTokenizer.from_pretrained(gpt2), " ", ["one blue pillar"])
    assert [wording.is_never_last(*wording.as_words([word])[0]) for word in ("on", "pillar")] == [True, False]
