import json
import socket

import torch
import world
from running import contents, python
from safetensors.torch import load_file

# One launch runs all the commands, since starting it takes longer than they do.
DRIVER = """
import hashlib, json, os, shutil, sys
from pathlib import Path
from torch import distributed
from torch.optim.optimizer import register_optimizer_step_post_hook
from ttllcap_hf.cli import main

report = {"statuses": [], "weights": [], "shards": []}

def note_weights(optimizer, *_):
    weights = (weight.detach().numpy().tobytes() for group in optimizer.param_groups for weight in group["params"])
    report["weights"].append(hashlib.sha256(b"".join(weights)).hexdigest())

register_optimizer_step_post_hook(note_weights)
sys.addaudithook(lambda event, at: event == "os.rename" and ".store." in str(at[1]) and str(at[1]).endswith(".npy")
                 and report["shards"].append(str(at[1])))
for command in json.loads(sys.argv[1]):
    report["statuses"].append(main(command))
    distributed.barrier()
Path(f"report{distributed.get_rank()}of{distributed.get_world_size()}.json").write_text(json.dumps(report))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_two_processes_do_what_one_does(root, ttllcap, train_flags, checkpoint, clip, photos, tmp_path):
    many, one, two = world.write_many_captions(tmp_path / "many.txt"), tmp_path / "one", tmp_path / "two"

    def commands(folder):
        model = ["--model", checkpoint, "--batch_size", 5]
        scoring = ["--no_meteor", "--output", folder / "scores.json", "--save_predictions", folder / "results.json"]
        return [
            ["index", many, "--encoder", clip, "--output", folder / "store"],
            ["evaluate", "--data", photos, *model, *scoring],
            ["caption", photos, *model, "--output", folder / "captions.jsonl"],
        ]

    def training(name, **changes):
        schedule = {"max_steps": 6, "save_steps": 3, "validation_data": photos, "validation_size": 5, "use_cpu": "null"}
        return ["train", *train_flags(tmp_path / name, **schedule | changes, load_best_model_at_end=False)]

    outputs = [ttllcap(*command) for command in commands(one)]
    launched = [
        training("whole"),
        training("resumed", resume_from_checkpoint=tmp_path / "whole" / "checkpoint-3"),
        *commands(two),
        ["index", tmp_path / "absent.txt", "--output", tmp_path / "absent"],
    ]
    (tmp_path / "driver.py").write_text(DRIVER)
    flags = ["--config_file", root / "configuration" / "accelerate" / "cpus.yaml", "--main_process_port", free_port()]
    script = ["driver.py", json.dumps([list(map(str, command)) for command in launched])]
    out = python(
        "-m", "accelerate.commands.accelerate_cli", "launch", *flags, *script, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo"
    )

    first, second = (json.loads((tmp_path / f"report{rank}of2.json").read_text()) for rank in (0, 1))
    assert first["statuses"] == second["statuses"] == [0, 0, 0, 0, 0, 1]
    for folder in (one, two):
        (folder / ".ttllcap.captions.jsonl.log").unlink()  # It holds the time.
    assert contents(two) == contents(one) and out.count('"bleu1": ') == outputs[1][1].count('"bleu1": ')
    assert json.loads((two / "scores.json").read_text())["images"] == 12
    assert (len(first["shards"]), len(second["shards"])) == (2, 1)
    assert first["weights"] == second["weights"] and len(set(first["weights"])) == 6
    assert first["weights"][6:] == first["weights"][3:6]

    # Two processes with batches of 8 take the steps of one with batches of 16.
    assert ttllcap(*training("alone", per_device_train_batch_size=16))[0] == 0
    alone, whole = (load_file(tmp_path / name / "model.safetensors") for name in ("alone", "whole"))
    torch.testing.assert_close(whole, alone, atol=1e-3, rtol=0)
