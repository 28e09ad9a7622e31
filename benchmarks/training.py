"""Captions per second under the Trainer, beside stock transformers padded to 140 tokens as SmallCap is.

python benchmarks/training.py --model runs/ttllcap --captions flickr8k/train.jsonl
"""

import argparse
import math
import tempfile
import time
from typing import Any

import torch
from measuring import in_new_process, now, peak_memory
from peft import LoraConfig, get_peft_model
from stock import encoder_states, stock_decoder
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from ttllcap_hf import TTLLCapModel, TTLLCapProcessor
from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.evaluation.tables import Table
from ttllcap_hf.speed.kernels import mkl_is_slow
from ttllcap_hf.training.arguments import make_arguments
from ttllcap_hf.training.corpus import TrainingRows, group_captions
from ttllcap_hf.training.run import build_collator
from ttllcap_hf.training.trainer import TTLLCapTrainer

PADDED_LENGTH = 140
STOCK = "stock, padded to 140"
COMPILED = "ttllcap-hf, compiled"
PACKED = {"query": "siblings", "captions_per_prompt": 5}
SYSTEMS = {STOCK: {}, "ttllcap-hf": {}, "ttllcap-hf, packed": PACKED}
if mkl_is_slow():
    SYSTEMS["ttllcap-hf, without oneDNN"] = {}


class StepTimes(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(now())


def stock_trainer(model: TTLLCapModel, collator: Any, rows: TrainingRows, options: dict[str, Any]) -> Trainer:
    lora = LoraConfig(
        r=model.config.lora_rank,
        lora_alpha=model.config.lora_alpha,
        use_rslora=True,
        target_modules=r".*\.attn\.c_attn",
        fan_in_fan_out=True,
    )
    decoder = get_peft_model(stock_decoder(model), lora)
    for name, parameter in decoder.named_parameters():
        parameter.requires_grad_("lora_" in name or "cross" in name)

    def collate(batch_rows: list[Any]) -> dict[str, torch.Tensor]:
        batch = collator(batch_rows)
        padding = (0, PADDED_LENGTH - batch["input_ids"].shape[1])
        fills = {"input_ids": 0, "attention_mask": 0, "labels": -100}
        inputs = {key: torch.nn.functional.pad(batch[key], padding, value=fill) for key, fill in fills.items()}
        return inputs | {"encoder_hidden_states": encoder_states(batch["encoder_vectors"], decoder.config.n_embd)}

    arguments = TrainingArguments(**options, remove_unused_columns=False, dataloader_pin_memory=not options["use_cpu"])
    return Trainer(decoder, arguments, collate, rows)


def measure(name: str, arguments: argparse.Namespace) -> tuple[float, float, str]:
    quiet_libraries()
    torch.backends.mkldnn.enabled = "without oneDNN" not in name
    with tempfile.TemporaryDirectory() as folder:
        options = {"output_dir": folder, "save_strategy": "no", "disable_tqdm": True, "use_cpu": not arguments.gpu}
        options |= {"max_steps": arguments.warmup + arguments.steps, "per_device_train_batch_size": arguments.prompts}
        training = make_arguments(options | SYSTEMS.get(name, {}) | {"torch_compile": name == COMPILED})
        model, processor = (
            TTLLCapModel.from_pretrained(arguments.model),
            TTLLCapProcessor.from_pretrained(arguments.model).to(training.device),
        )
        captions = list(read_captions([arguments.captions]))
        collator = build_collator(training, captions, processor.captioner())
        rows = TrainingRows(group_captions(captions), training.captions_per_prompt, training.seed)
        if name == STOCK:
            trainer = stock_trainer(model, collator, rows, options)
        else:
            trainer = TTLLCapTrainer(
                captioner=processor.captioner(model), args=training, train_dataset=rows, data_collator=collator
            )
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(steps := StepTimes())
        trainer.train()
    step = (steps.times[-1] - steps.times[arguments.warmup - 1]) / arguments.steps

    start, batches = time.perf_counter(), math.ceil(1000 / arguments.prompts)
    for batch in torch.randint(len(rows), (batches, arguments.prompts)).tolist():
        collator([rows[at] for at in batch])
    retrieval = (time.perf_counter() - start) / batches
    return arguments.prompts * len(captions) / len(rows) / step, retrieval / step, peak_memory()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a GPT-2 checkpoint of configuration/ttllcap.yaml")
    parser.add_argument("--captions", required=True, help="training captions, five to an image")
    parser.add_argument("--prompts", type=int, default=16, help="prompts in a step")
    parser.add_argument("--warmup", type=int, default=1, help="steps before the timing; 1 or more")
    parser.add_argument("--steps", type=int, default=4, help="timed steps")
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()

    names = [name for name in SYSTEMS if not (arguments.gpu and "oneDNN" in name)] + [COMPILED] * arguments.gpu
    results = {name: in_new_process(measure, name, arguments) for name in names}
    rows = [
        [name, f"{speed:,.2f}", f"{speed / results[STOCK][0]:.2f}", f"{share:.1%}", memory]
        for name, (speed, share, memory) in results.items()
    ]
    print(Table("Training", ["", "captions/s", "ratio", "time in retrieval and prompts", "peak MB"], rows).markdown())


if __name__ == "__main__":
    main()
