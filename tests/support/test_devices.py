import pytest
import torch
from transformers import GPT2Config

from ttllcap_hf import TTLLCapError, TTLLCapPipeline
from ttllcap_hf.decoder.beam_search import fitting_batch_size
from ttllcap_hf.support.devices import can_compile, choose_device, in_shares_that_fit
from ttllcap_hf.training.arguments import make_arguments


def with_room_for(count):
    def work(span):
        if span.stop - span.start > count:
            raise torch.OutOfMemoryError
        return list(range(span.start, span.stop))

    return work


def test_work_is_halved_until_it_fits_and_nothing_is_lost():
    assert in_shares_that_fit(10, with_room_for(10)) == [list(range(10))]
    assert in_shares_that_fit(10, with_room_for(4)) == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9]]
    with pytest.raises(TTLLCapError, match="too little free memory"):
        in_shares_that_fit(10, with_room_for(0))


def test_a_gpus_batch_follows_its_free_memory():
    assert [fitting_batch_size(GPT2Config(), 10, int(free)) for free in (1e6, 2e9, 4e9, 80e9)] == [1, 25, 50, 256]


def test_a_compiler_that_does_not_work_is_a_warning():
    with pytest.warns(UserWarning, match="runs uncompiled"):
        assert not can_compile(torch.device("cpu"), "no_such_backend")
    assert can_compile(torch.device("cpu"), "eager")


def test_a_mac_computes_on_its_cpu_in_training_and_in_a_pipeline(monkeypatch, captioner, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for module in ("training_args", "pipelines.base"):
        monkeypatch.setattr(f"transformers.{module}.is_torch_mps_available", lambda: True)
    stock = TTLLCapPipeline(captioner.model, processor=captioner.processor)
    assert (
        make_arguments({"output_dir": str(tmp_path)}).device == stock.device == choose_device() == torch.device("cpu")
    )
