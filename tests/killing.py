"""Runs a command in another process, and kills it with SIGKILL just before a chosen change to the disk."""

import io
import multiprocessing
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout

# A server that has imported everything forks each process, which saves seconds a time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "ttllcap_hf.training.run",
        "transformers.models.clip.modeling_clip",
        "transformers.models.clip.processing_clip",
        "transformers.models.gpt2.modeling_gpt2",
    ]
)


def _run(arguments, event, fragment, passes):
    from ttllcap_hf.cli import main

    def listen(name, details):
        nonlocal passes
        if name == event and fragment in " ".join(map(str, details[:2])) + " ":
            if not passes:
                os.kill(os.getpid(), signal.SIGKILL)
            passes -= 1

    sys.addaudithook(listen)
    main(arguments)


def _answer(arguments):
    from ttllcap_hf.cli import main

    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        return main(arguments), out.getvalue(), err.getvalue()


def run_apart(arguments):
    """The exit status, stdout and stderr of a command that is left alone."""
    with _CONTEXT.Pool(1) as pool:
        return pool.apply(_answer, [list(map(str, arguments))])


def kill(arguments, event, fragment, passes=0):
    """`event` is an audit event, such as os.rename, whose paths hold `fragment`. The first `passes` go ahead."""
    process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), event, fragment, passes))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL, "The command ended before it came to that point."
