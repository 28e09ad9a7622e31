import numpy as np
import pytest
from transformers import AutoTokenizer

from ttllcap_hf.language.aspects import Option
from ttllcap_hf.language.things import read_things
from ttllcap_hf.records import NO_NEIGHBOURS
from ttllcap_hf.settings import Settings
from ttllcap_hf.stages.evidence import Evidence, Photo
from ttllcap_hf.stages.facts import facts_of, with_aspects
from ttllcap_hf.stages.vocabulary import Matches, Vocabulary
from ttllcap_hf.stages.wording import Wording


@pytest.fixture(scope="session")
def english_wording(gpt2):
    return Wording(AutoTokenizer.from_pretrained(gpt2), " ", ["A dog on the beach."], "words")


@pytest.fixture
def scene(english_things, english_wording):
    """A photo as the stages see it: by its nearest captions, how well some names match, and its aspects."""
    names = read_things(english_things)
    vocabulary = Vocabulary(names, np.empty((len(names), 0), np.float16))

    def make(nearest, matches, near=1.3, store_size=25_000, aspects=None, **settings):
        values = np.zeros(len(names))
        for name, match in matches.items():
            values[vocabulary.rows[name]] = match
        texts = [text for text, count in nearest.items() for _ in range(count)]
        texts = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))]
        facts = facts_of(texts, dict.fromkeys(texts, near), Matches(vocabulary, values, 0.0, 1.0))
        fitting = {name: (Option(phrase, (), 0.0), 0.95) for name, phrase in (aspects or {}).items()}
        photo = Photo(np.ones(4), NO_NEIGHBOURS, texts, texts, with_aspects(facts, fitting))
        settings = Settings(**{"consensus": 128, "fact_threshold": 0.6, "naming": 1.15} | settings)
        return Evidence(settings, [photo], english_wording, ("", None), True, store_size)

    return make
