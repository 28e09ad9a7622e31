"""The files that Inference Endpoints look for in a model's repository.

The package is on no index, and its bare name could install a stranger's. So a wheel of it goes along, pinned to a
local version, which PyPI does not let anyone upload.
"""

import base64
import hashlib
import zipfile
from importlib import metadata
from pathlib import Path

from ..support import VERSION
from ..support.errors import LOGGER
from ..support.files import write_text

_PACKAGE = Path(__file__).parents[1]
_WHEELS = "wheels"
_SUFFIXES = (".py", ".jinja", ".safetensors", ".txt")
_HANDLER = '''"""Points Inference Endpoints at the ttllcap-hf package, which requirements.txt installs."""

from ttllcap_hf.web.endpoint import EndpointHandler  # noqa: F401
'''


def write_endpoint_files(folder: Path) -> list[str]:
    """Returns the patterns of earlier files that these replace."""
    try:
        requirements = [line for line in metadata.requires("ttllcap-hf") or () if "extra ==" not in line]
    except metadata.PackageNotFoundError:
        LOGGER.warning("The files for Inference Endpoints are left out; install ttllcap-hf with pip to publish them.")
        return []
    version = _write_wheel(folder / _WHEELS, requirements)
    write_text(folder / "handler.py", _HANDLER)
    # pip looks for this folder beside the file, whereas it would look for a wheel's path in the working directory.
    write_text(folder / "requirements.txt", f"--find-links {_WHEELS}\nttllcap-hf=={version}\n")
    return [f"{_WHEELS}/ttllcap_hf-*.whl"]


def _write_wheel(folder: Path, requirements: list[str]) -> str:
    """Returns its version. The same code gives the same bytes, so publishing again uploads nothing."""
    files = _package_files()
    version = f"{VERSION}+endpoint.h{hashlib.sha256((_record(files) + str(requirements)).encode()).hexdigest()[:12]}"
    info = f"ttllcap_hf-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", "Name: ttllcap-hf", f"Version: {version}"]
    fields += [f"Requires-Python: {metadata.metadata('ttllcap-hf')['Requires-Python']}"]
    fields += [f"Requires-Dist: {line}" for line in requirements]
    files[f"{info}/METADATA"] = "".join(f"{line}\n" for line in fields).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: ttllcap\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = f"{_record(files)}{info}/RECORD,,\n".encode()
    folder.mkdir()
    with zipfile.ZipFile(folder / f"ttllcap_hf-{version}-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return version


def _package_files() -> dict[str, bytes]:
    """What the handler needs: no bytecode, which holds local paths, nor the starter's data, nor stray files."""
    paths = (path for path in _PACKAGE.rglob("*") if path.suffix in _SUFFIXES)
    names = sorted(path.relative_to(_PACKAGE).as_posix() for path in paths)
    return {
        f"ttllcap_hf/{name}": (_PACKAGE / name).read_bytes()
        for name in names
        if not name.startswith(("starter/checkpoint/", "starter/captions/")) and "/." not in f"/{name}"
    }


def _record(files: dict[str, bytes]) -> str:
    def digest(content: bytes) -> str:
        return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

    return "".join(f"{name},sha256={digest(content)},{len(content)}\n" for name, content in files.items())
