"""The starter and its fast preset beside a vision-language model, from the file to the caption.

python benchmarks/peer.py --data coco/val
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from arithmetic import Operations
from measuring import Stopwatch, in_new_process, now, peak_memory
from stages import STAGES, Ours, Peer

from ttllcap_hf import load_captioner
from ttllcap_hf.cli import main as ttllcap
from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.evaluation import score_captions
from ttllcap_hf.evaluation.tables import Table
from ttllcap_hf.support.devices import choose_device

PEER = "peer"
OURS = {"starter, plain": {"int8": False, "shortlist": 0}, "starter": {}, "starter --fast": {"fast": True}}


@dataclass
class Result:
    captions: list[str]
    seconds: float
    cpu_seconds: float
    latency: str = ""
    memory: str = ""
    stages: dict[str, float] = field(default_factory=dict)  # In seconds a photo, as are the floors.
    floors: Counter[str] = field(default_factory=Counter)


def measure(name: str, arguments: argparse.Namespace, everything: list[str]) -> Result:
    """The first photos are timed together. The warm-up and the other figures take the last."""
    quiet_libraries()
    device = choose_device(arguments.device)
    system: Ours | Peer = (
        Peer(arguments.peer, device, arguments.peer_tokens)
        if name == PEER
        else Ours(arguments.model, device, {"int8": "auto"} | OURS[name])
    )
    paths, batch = everything[: arguments.count], everything[-system.batch_size :]
    system.caption(batch[:1] if device.type == "cpu" else batch)
    start, cpu_start = now(), time.process_time()
    captions = system.caption(paths)
    seconds, cpu_seconds, memory = now() - start, time.process_time() - cpu_start, peak_memory()
    latencies = []
    for path in batch[-3:]:
        start = now()
        system.caption([path])
        latencies.append(now() - start)
    system.caption_in_stages(batch, stopwatch := Stopwatch())
    counted = batch[:2] if name == PEER else batch
    with (operations := Operations()).counting():
        system.caption_in_stages(counted, operations)
    operations.counts += system.uncounted(len(counted))
    stages = {stage: spent / len(batch) for stage, spent in stopwatch.seconds.items()}
    floors = Counter({stage: floor / len(counted) for stage, floor in operations.floors(device).items()})
    return Result(captions, seconds, cpu_seconds, f"{median(latencies):.2f}", memory, stages, floors)


def measure_command(arguments: argparse.Namespace, everything: list[str]) -> Result:
    """A run of the last photo alone is taken off, which leaves out the loading."""

    def run(paths: list[str]) -> tuple[list[str], float, float]:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "photos")).mkdir()
            for number, path in enumerate(map(Path, paths)):
                (folder / f"{number:06}{path.suffix}").symlink_to(path.resolve())
            output, start, cpu_start = Path(scratch, "captions.jsonl"), now(), time.process_time()
            flags = ["--model", arguments.model or "starter", "--device", arguments.device, "--output", str(output)]
            assert ttllcap(["caption", str(folder), *flags]) == 0
            spent = now() - start, time.process_time() - cpu_start
            return [json.loads(line)["caption"] for line in output.read_bytes().splitlines()], *spent

    run(everything[-1:])
    _, loading, cpu_loading = run(everything[-1:])
    captions, seconds, cpu_seconds = run(everything[: arguments.count] + everything[-1:])
    return Result(captions[:-1], seconds - loading, cpu_seconds - cpu_loading)


def convert(arguments: argparse.Namespace) -> None:
    """Beforehand, since that happens once on a computer."""
    quiet_libraries()
    load_captioner(arguments.model, device=arguments.device, int8="auto").captioner.encoder()


def totals(results: dict[str, Result], references: list[tuple[str, ...]]) -> Table:
    rows, count, peer = [], len(references), results[PEER]
    for name, result in results.items():
        cider = score_captions(result.captions, references).corpus["cider"]
        rates = (count / result.seconds, count / result.cpu_seconds, peer.cpu_seconds / result.cpu_seconds)
        rows.append([name, *(f"{rate:,.2f}" for rate in rates), result.latency, result.memory, f"{cider:.1f}"])
    header = ["", "photos/s", "photos per CPU second", "times the peer", "one photo, s", "peak MB", "CIDEr"]
    return Table(f"{count:,} photos", header, rows)


def by_stage(results: dict[str, Result]) -> Table:
    rows = []
    for name, result in results.items():
        for stage in filter(result.stages.get, STAGES):
            spent, floor = result.stages[stage], result.floors[stage]
            share, distance = spent / sum(result.stages.values()), f"{spent / floor:,.1f}" if floor else ""
            rows.append([name, stage, f"{1e3 * spent:,.1f}", f"{share:.0%}", f"{1e3 * floor:,.2f}", distance])
    return Table("Stages of one batch", ["", "stage", "ms a photo", "share", "floor, ms", "time / floor"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="photos with references")
    parser.add_argument("--count", type=int, default=96, help="how many of them to caption")
    parser.add_argument("--model", help="a checkpoint in place of the starter")
    parser.add_argument("--peer", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--peer_tokens", type=int, default=64, help="its limit; random weights always reach it")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    examples = read_examples(arguments.data)
    in_new_process(convert, arguments)
    paths = [str(example.path) for example in examples]
    results = {name: in_new_process(measure, name, arguments, paths) for name in (PEER, *OURS)}
    results["starter, by the command"] = in_new_process(measure_command, arguments, paths)
    print(totals(results, [example.references for example in examples[: arguments.count]]).markdown())
    print(by_stage(results).markdown())


if __name__ == "__main__":
    main()
