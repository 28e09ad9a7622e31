"""public_interface.json is the released interface. It may grow, and nothing in it may go or change."""

import argparse
import inspect
import json
from dataclasses import MISSING, fields
from importlib import import_module
from pathlib import Path

import pytest
from running import python
from transformers import TrainingArguments

from ttllcap_hf.settings import Settings
from ttllcap_hf.training.arguments import TTLLCapTrainingArguments

CALLABLES = {
    "ttllcap_hf": [
        "load_captioner", "Datastore", "Datastore.__len__", "Datastore.search", "Datastore.push_to_hub",
        "TTLLCapModel", "TTLLCapModel.forward", "TTLLCapModel.generate", "TTLLCapModel.use_int8",
        "TTLLCapModel.from_pretrained", "TTLLCapModel.save_pretrained", "TTLLCapModel.push_to_hub",
        "TTLLCapProcessor", "TTLLCapProcessor.__call__", "TTLLCapProcessor.encode_images", "TTLLCapProcessor.to",
        "TTLLCapProcessor.batch_decode", "TTLLCapProcessor.from_pretrained", "TTLLCapProcessor.save_pretrained",
        "TTLLCapProcessor.push_to_hub", "TTLLCapPipeline.__call__", "TTLLCapPipeline.save_pretrained",
        "TTLLCapPipeline.push_to_hub", "TTLLCapPipeline.postprocess",
    ],
    "ttllcap_hf.evaluation": ["score_captions"],
    "ttllcap_hf.evaluation.bootstrap": ["compare", "confidence_intervals"],
    "ttllcap_hf.cli": ["main"],
}  # fmt: skip
COMMANDS = ("index", "train", "caption", "evaluate", "analyze", "publish", "demo", "serve", "review")
RELEASED = Path(__file__).with_name("public_interface.json")


def parameters(module, path):
    target = import_module(module)
    for name in path.split("."):
        target = getattr(target, name)
    for place, parameter in enumerate(inspect.signature(target).parameters.values()):
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            yield f"{module}.{path} takes {parameter.kind.description}"
        else:
            where = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
            yield f"{module}.{path} takes {parameter.name} {where}"
            if parameter.default is not parameter.empty:
                yield f"{module}.{path} has {parameter.name}={parameter.default!r}"


def flags(command):
    parser = argparse.ArgumentParser()
    import_module(f"ttllcap_hf.cli.{command}").add_arguments(parser)
    for action in parser._actions:
        name = f"ttllcap {command} {(action.option_strings or [action.dest])[-1]}"
        yield f"{name} takes {action.nargs}, by default {action.default!r}"
        yield from (f"{name} {choice}" for choice in action.choices or ())


def current():
    stock = {entry.name for entry in fields(TrainingArguments)}
    kinds = (Settings, TTLLCapTrainingArguments, import_module("ttllcap_hf").TTLLCapConfig)
    own = [entry for kind in kinds for entry in fields(kind) if entry.name not in stock | {"format_version"}]
    return [
        *(f"{module} exports {name}" for module in list(CALLABLES)[:2] for name in import_module(module).__all__),
        *(fact for module, paths in CALLABLES.items() for path in paths for fact in parameters(module, path)),
        *(fact for command in COMMANDS for fact in flags(command)),
        *(f"the setting {entry.name} is {None if entry.default is MISSING else entry.default!r}" for entry in own),
    ]


def test_all_that_was_released_is_still_there():
    assert sorted(set(json.loads(RELEASED.read_bytes())) - set(current())) == []


def test_importing_the_package_is_enough_for_the_auto_classes(checkpoint, tmp_path):
    code = f"import ttllcap_hf, transformers; print(type(transformers.AutoModel.from_pretrained({str(checkpoint)!r})))"
    assert "TTLLCapModel" in python("-c", code, cwd=tmp_path)


def test_results_keep_their_shape(captioner, photo_paths):
    (alone,), (first, _) = captioner(photo_paths[0]), captioner(photo_paths[:2])
    assert [alone] == first and list(alone) == ["generated_text"]
    details = captioner(photo_paths[0], return_details=True, num_return_sequences=2)
    assert len(details) == 2 and details[0].keys() >= {
        "generated_text",
        "score",
        "agreement",
        "similarity",
        "retrieved",
    }
    assert details[0]["retrieved"][0].keys() == {"caption", "similarity"}
    with pytest.raises(ValueError, match="Unknown setting"):
        captioner(photo_paths[0], kk=1)
