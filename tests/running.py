"""Running commands, examples and fresh interpreters."""

import os
import re
import subprocess
import sys

from huggingface_hub import HfApi


def python(*arguments, cwd, **variables):
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done.stdout


def examples(text, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def refused(result, message):
    status, out, err = result
    last = err.replace("\r", "\n").strip().splitlines()[-1]
    assert status != 0 and out == "" and "Traceback" not in err
    assert last.startswith("ttllcap: ") and message in last, last


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def upload(folder, name):
    HfApi().create_repo(name)
    HfApi().upload_folder(repo_id=name, folder_path=folder)
    return name
