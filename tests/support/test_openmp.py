"""The steps that a Mac needs, seen by stand-ins for torch and FAISS that say when their OpenMP starts, and how."""

import pytest
from running import python

NOTE = """
import os
def note(event):
    print(event, os.environ.get("KMP_DUPLICATE_LIB_OK"), os.environ.get("OMP_NUM_THREADS"))
"""
TORCH = f"""{NOTE}
def get_num_threads(): note("torch starts")
def set_num_threads(count): print("torch has", count)
"""
FAISS = f"""{NOTE}
def omp_get_max_threads(): note("faiss starts")
def omp_set_num_threads(count): print("faiss has", count)
"""
# The stand-ins can take neither entry further than its first import of a library.
SCRIPT = """
import contextlib, os, sys, tqdm.auto, urllib.request, zoneinfo, ttllcap_command
sys.platform, sys.argv[1:] = "darwin", ["publish", "folder", "user/model"]
sys.modules.update(transformers=None, huggingface_hub=None)
with contextlib.suppress(ImportError, AttributeError):
    {}
print("then", os.environ["OMP_NUM_THREADS"])
"""
STEPS = ["torch starts TRUE 6", "faiss starts TRUE 1", "faiss has 1", "then 6"]


@pytest.fixture
def steps(tmp_path, monkeypatch):
    monkeypatch.delenv("KMP_DUPLICATE_LIB_OK", raising=False)  # Importing scikit-learn sets it.
    files = {"torch/__init__.py": TORCH, "faiss/__init__.py": FAISS, "faiss/.dylibs/libomp.dylib": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return lambda entry: python("-c", SCRIPT.format(entry), cwd=tmp_path, OMP_NUM_THREADS=6).splitlines()


@pytest.mark.parametrize("entry", ["import ttllcap_hf", "ttllcap_command.main()", "import torch, faiss, ttllcap_hf"])
def test_torch_starts_first_and_faiss_without_threads(steps, entry):
    assert steps(entry) == STEPS


def test_torch_gives_up_its_threads_if_faiss_came_first(steps):
    assert steps("import faiss, torch, ttllcap_hf") == [STEPS[0], "torch has 1", *STEPS[1:]]


def test_a_faiss_without_its_own_openmp_is_left_alone(steps, tmp_path):
    (tmp_path / "faiss/.dylibs/libomp.dylib").unlink()
    assert steps("import ttllcap_hf") == ["then 6"]
