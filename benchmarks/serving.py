"""`ttllcap serve` under load: its throughput against `ttllcap caption`'s, and a run of good and bad requests.

It starts its own server on the loopback address. Other flags, such as --model or --num_beams, go to both commands.
The exit status is 1 if an answer was lost, swapped or of the wrong status, or if the server did not end cleanly.
"""

import argparse
import base64
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ttllcap_hf.cli import caption, options
from ttllcap_hf.photos.search import find_images

LOOPBACK, PATIENCE = "127.0.0.1", 600
GOOD = ("bytes", "json")
BAD = {"noise": 400, "cut": 400, "broken json": 400, "path": 400, "beams": 400, "large": 413}
LEAVING = ("leaves mid-upload", "leaves unanswered")


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self._process = port, psutil.Process(pid)

    def post(self, body: bytes, query: str = "", length: int | None = None, stays: bool = True) -> tuple[int, Any]:
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE)) as connection:
            connection.request("POST", f"/{query}", body, {"Content-Length": str(length or len(body))})
            if not stays:
                return 0, None
            answer = connection.getresponse()
            return answer.status, json.load(answer)

    def health(self) -> dict[str, Any]:
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE)) as connection:
            connection.request("GET", "/health")
            return json.load(connection.getresponse())

    def idle_megabytes(self) -> float:
        deadline = time.monotonic() + PATIENCE
        while (state := self.health())["queued"] or state["held_bytes"]:
            if time.monotonic() > deadline:
                raise SystemExit(f"The server still holds requests: {state}")
            time.sleep(0.05)
        return self._process.memory_info().rss / 1e6


@contextmanager
def running_server(flags: list[str]) -> Iterator[Server]:
    command = [sys.executable, "-m", "ttllcap_hf", "serve", *flags, "--host", LOOPBACK, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout.readline()):
                raise SystemExit("The server did not start.")
            yield Server(int(url.rpartition(":")[2]), process.pid)
            process.terminate()
            if process.wait(PATIENCE):
                raise SystemExit(f"After SIGTERM the server's exit status was {process.returncode}.")
        finally:
            process.kill()


def without_server(flags: list[str], timed: list[str], checked: list[str]) -> tuple[float, list[str], list[Any]]:
    """The seconds and captions of what `ttllcap caption` runs once it has loaded, and the right answers to check."""
    parser = argparse.ArgumentParser()
    caption.add_arguments(parser)
    args = parser.parse_args([".", *flags])
    pipeline, changes = options.load(args), options.caption_options(args)
    pipeline((timed or checked)[0], **changes)  # The server also warms up with one image.
    start = time.perf_counter()
    batches = list(pipeline.captioner.configured(**changes).caption_photos(timed, args.batch_size))
    seconds = time.perf_counter() - start
    texts = [result.text for batch in batches for result in batch]
    return seconds, texts, pipeline(checked, return_details=True, **changes)


def at_once(clients: int, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Each client sends its next request when it has the answer to its last."""
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(work, items))


def throughput(server: Server, clients: int, paths: list[str], caption_seconds: float, texts: list[str]) -> bool:
    before, start = server.health(), time.perf_counter()
    answers = at_once(clients, lambda path: server.post(Path(path).read_bytes()), paths)
    seconds, after = time.perf_counter() - start, server.health()
    served = [answer[0]["generated_text"] if status == 200 else None for status, answer in answers]
    print(f"ttllcap caption: {len(paths) / caption_seconds:.2f} images/s on {len(paths)} photos")
    print(f"ttllcap serve, {clients} clients: {len(paths) / seconds:.2f} images/s, {caption_seconds / seconds:.0%}")
    print(f"mean batch: {len(paths) / max(after['batches'] - before['batches'], 1):.1f}")
    print(f"same caption: {sum(ours == theirs for ours, theirs in zip(served, texts, strict=True))} of {len(paths)}")
    return None not in served


def send(server: Server, kind: str, path: str) -> tuple[int, Any]:
    photo = Path(path).read_bytes()

    def as_json(inputs: str | None = None, **parameters: Any) -> bytes:
        return json.dumps({"inputs": inputs or base64.b64encode(photo).decode(), "parameters": parameters}).encode()

    return {
        "bytes": lambda: server.post(photo, "?return_details=true"),
        "json": lambda: server.post(as_json(return_details=True)),
        "noise": lambda: server.post(b"?" + photo[::-1]),
        "cut": lambda: server.post(photo[: len(photo) // 2]),
        "broken json": lambda: server.post(as_json()[:-9]),
        "path": lambda: server.post(as_json(path)),
        "beams": lambda: server.post(as_json(num_beams=1000)),
        "large": lambda: server.post(b"", length=10**10),
        "leaves mid-upload": lambda: server.post(photo, length=2 * len(photo), stays=False),
        "leaves unanswered": lambda: server.post(photo, stays=False),
    }[kind]()


def is_same_photo(answer: dict[str, Any], expected: dict[str, Any]) -> bool:
    """By the neighbours' similarities: two photos can share a caption, and rounding in a batch can change one."""
    ours, theirs = (sorted(row["similarity"] for row in result["retrieved"]) for result in (answer, expected))
    if not theirs:
        return answer["generated_text"] == expected["generated_text"]
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=1e-3)


def mixed(server: Server, clients: int, count: int, bad_share: float, expected: dict[str, Any]) -> bool:
    def verdict(request: tuple[str, str]) -> str:
        kind, path = request
        try:
            status, answer = send(server, kind, path)
        except (OSError, HTTPException, ValueError):
            return "lost"
        if kind in LEAVING:
            return "left"
        if status != BAD.get(kind, 200):
            return "wrong status"
        if kind in BAD:
            return "refused"
        return "captioned" if is_same_photo(answer[0], expected[path][0]) else "swapped"

    bad = round(count * bad_share)
    kinds = [*islice(cycle([*BAD, *LEAVING]), bad), *islice(cycle(GOOD), count - bad)]
    random.Random(0).shuffle(kinds)
    requests = list(zip(kinds, cycle(expected)))
    # Memory grows to fit the first full batches, so it is first read after some.
    at_once(clients, verdict, list(zip(["bytes"] * 2 * clients, cycle(expected))))
    memory, verdicts = [server.idle_megabytes()], Counter[str]()
    for quarter in range(4):
        verdicts.update(at_once(clients, verdict, requests[count * quarter // 4 : count * (quarter + 1) // 4]))
        memory.append(server.idle_megabytes())
    faults = ("lost", "swapped", "wrong status")
    print(
        f"{count} requests:",
        ", ".join(f"{verdicts[name]} {name}" for name in ("captioned", "refused", "left", *faults)),
    )
    print("server's memory in MB, before and after each quarter:", ", ".join(f"{size:.0f}" for size in memory))
    return not any(verdicts[name] for name in faults)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("photos", help="A folder of readable JPEG or PNG photos, which are repeated if too few.")
    parser.add_argument("--timed", type=int, default=256, help="Photos for the throughput; 0 leaves that part out.")
    parser.add_argument("--requests", type=int, default=1000, help="Good and bad requests; 0 leaves that part out.")
    parser.add_argument("--bad_share", type=float, default=0.4, help="The share of those that is bad.")
    parser.add_argument("--clients", type=options.positive, default=16)
    args, flags = parser.parse_known_args(argv)
    if not (args.timed or args.requests):
        parser.error("--timed and --requests are both 0")
    paths = [str(path) for path, _ in find_images([args.photos])]
    timed, checked = list(islice(cycle(paths), args.timed)), paths[: 2 * args.clients] if args.requests else []
    seconds, texts, expected = without_server(flags, timed, checked)
    with running_server(flags) as server:
        is_sound = not timed or throughput(server, args.clients, timed, seconds, texts)
        if checked:
            answers = dict(zip(checked, expected, strict=True))
            is_sound &= mixed(server, args.clients, args.requests, args.bad_share, answers)
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
