"""METEOR 1.5 (Denkowski and Lavie, 2014), by the official jar that pycocoevalcap ships."""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .ngrams import Tokens

# The jar reads text and numbers in the JVM's locale, so that is fixed.
JAVA_OPTIONS = ("-Xmx2G", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US")
JAR_OPTIONS = ("-", "-", "-stdio", "-l", "en", "-norm")
PARAPHRASES = "data/paraphrase-en.gz"

# The jar's parameters for English. Its stages match exact words, stems, synonyms and paraphrases.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])

# The columns of the jar's statistics. Each pair is the prediction's number, then the reference's.
WORDS, FUNCTION_WORDS, STAGE_MATCHES, CHUNKS, MATCHES = slice(0, 2), slice(2, 4), slice(4, 20), 20, slice(21, 23)


def run_meteor(
    predictions: Sequence[Tokens], references: Sequence[Sequence[Tokens]]
) -> tuple[float, np.ndarray] | None:
    """The jar's corpus score, from 0 to 1, and its statistics of each image. Warns and gives None if it can't run."""
    java, jar = shutil.which("java"), _find_jar()
    if java is None or jar is None:
        missing = " and ".join(name for name, found in (("pycocoevalcap", jar), ("Java", java)) if found is None)
        warnings.warn(
            f'METEOR is left out for lack of {missing}: it needs `pip install ".[meteor]"` in a clone of ttllcap-hf, '
            "and Java on PATH.",
            stacklevel=3,
        )
        return None
    # Left to find its paraphrases, the jar takes its own URL for a path, with "%20" for a space.
    command = [java, *JAVA_OPTIONS, "-jar", str(jar), *JAR_OPTIONS, "-a", str(jar.parent / PARAPHRASES)]
    with tempfile.TemporaryFile() as log:
        try:
            with _conversation(command, log.fileno()) as ask:
                rows = [
                    ask(["SCORE", *map(_as_field, group), _as_field(prediction)], 1)[0]
                    for prediction, group in zip(predictions, references, strict=True)
                ]
                score = float(ask(["EVAL", *rows], len(rows) + 1)[-1])  # each image's score, then the corpus's
            return score, _summable(np.array([row.split() for row in rows], dtype=np.float64))
        except (OSError, EOFError, ValueError) as error:
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()
            # A healthy JVM also reports the options that it "Picked up" from the environment.
            reason = next((line for line in lines if line and "Picked up" not in line), str(error))
            warnings.warn(f"METEOR is left out because Java failed: {reason}", stacklevel=3)
            return None


def meteor_from_totals(totals: np.ndarray) -> np.ndarray:
    """The corpus score of summed statistics, (..., 23) to (...), so that resampling needs no Java."""
    by_stage = totals[..., STAGE_MATCHES].reshape(*totals.shape[:-1], 4, 2, 2)  # stage, content or function, side
    matched = np.einsum("...skc,s,k->...c", by_stage, STAGE_WEIGHTS, [DELTA, 1 - DELTA])
    length = DELTA * totals[..., WORDS] + (1 - 2 * DELTA) * totals[..., FUNCTION_WORDS]
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matched / length, -1, 0)
        f_mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = totals[..., CHUNKS] / totals[..., MATCHES].mean(axis=-1)
        return np.nan_to_num(f_mean * (1 - GAMMA * fragmentation**BETA))


def _summable(statistics: np.ndarray) -> np.ndarray:
    """The jar does not count the one chunk of a caption that matches its reference whole."""
    whole = (statistics[:, MATCHES] == statistics[:, WORDS]).all(axis=1) & (statistics[:, CHUNKS] == 1)
    statistics[whole, CHUNKS] = 0
    return statistics


def _find_jar() -> Path | None:
    package = find_spec("pycocoevalcap")
    folders = package.submodule_search_locations if package else None
    return next((jar for folder in folders or () for jar in Path(folder).glob("meteor/meteor-1.5.jar")), None)


def _as_field(tokens: Tokens) -> str:
    return " ".join(tokens).replace("|||", "")


@contextmanager
def _conversation(command: list[str], log: int) -> Iterator[Callable[[list[str], int], list[str]]]:
    """Yields a function that sends the jar a line of fields and reads a number of lines back."""
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8", errors="replace"
    )
    requests, replies = process.stdin, process.stdout
    assert requests and replies

    def ask(fields: list[str], line_count: int) -> list[str]:
        with suppress(BrokenPipeError):  # what Java said before it stopped is the better report
            print(" ||| ".join(fields), file=requests, flush=True)
        lines = [replies.readline().strip() for _ in range(line_count)]
        for line in lines:
            if not line[:1].isdigit():
                raise EOFError(line or "it stopped without an answer; it needs about 2 GB of memory.")
        return lines

    try:
        yield ask
    finally:
        process.kill()
        process.wait()
        replies.close()
        with suppress(OSError):
            requests.close()
