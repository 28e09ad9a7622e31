"""The nouns of captions: the vocabulary's things, with the people and the broadest words that it lacks."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from . import things
from .things import Lexicon, Thing, read_things

_KINDS = {
    Thing("person", "person", True): "man, woman, lady, guy, gentleman, child, kid, surfer, skier, "
    "skateboarder, snowboarder, player, rider, chef, worker",
    Thing("child", "person", True): "boy, girl, toddler, baby",
    Thing("animal", "animal", True): "dog, cat, horse, cow, sheep, goat, pig, donkey, rabbit, bird, fish, bear, deer, "
    "elephant, giraffe, zebra, lion, tiger, monkey, fox, wolf, squirrel, snake, lizard, frog, turtle",
    Thing("vehicle", "vehicle", True): "car, bus, truck, van, motorcycle, bicycle, train, tractor",
    Thing("food", "food", False): "pizza, sandwich, hot dog, burger, cake, salad, pasta, soup",
}
_BROADER = {name: broad for broad, names in _KINDS.items() for name in names.split(", ")}


def everyday_lexicon() -> Lexicon:
    return _lexicon(things.THINGS_FILE)


@cache
def _lexicon(things_file: Path) -> Lexicon:
    kinds = [Thing(name, broad.name, True) for name, broad in _BROADER.items()]
    return Lexicon([*kinds, *read_things(things_file), *_KINDS])


def ever_broader(thing: Thing) -> Iterator[Thing]:
    """A beagle, a dog, an animal."""
    yield thing
    if thing.general != thing.name and (general := next(everyday_lexicon().mentions(thing.general), None)):
        yield general.thing
    for name in (thing.name, thing.general):
        if name in _BROADER:
            yield _BROADER[name]
