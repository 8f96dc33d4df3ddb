"""A network's files, in a folder or on the Hugging Face hub."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from safetensors import SafetensorError, safe_open

DINOV2 = "facebook/dinov2-small"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

_CONFIG = "config.json"
_PREPROCESSOR = "preprocessor_config.json"
_PROCESSOR = "processor_config.json"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Files that are all on this machine, and whose weights are whole safetensors files."""

    name: str
    commit: str | None  # None for a folder.
    folder: Path
    config: dict[str, Any]
    preprocessor: dict[str, Any]
    weights: tuple[Path, ...]


def open_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Find the files and vet them. For a commit that has been fetched, the hub is not asked."""
    with loading(name):
        source = _Folder(Path(name)) if Path(name).is_dir() else _Hub(name, revision)
        config = _read_json(_needed(source, _CONFIG))
        preprocessor = _preprocessor(source)
        weights = tuple(_needed(source, file) for file in _weight_files(source, config))
        for path in weights:
            _check_whole(path)
        return Checkpoint(name, source.commit, source.folder, config, preprocessor, weights)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a fault of the files into one kind of error, which names them."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot load the pretrained weights {name!r}: {error}") from error


@dataclass
class _Folder:
    folder: Path
    commit = None

    def find(self, file: str) -> Path | None:
        path = self.folder / file
        return path if path.is_file() else None


class _Hub:
    def __init__(self, name: str, revision: str | None) -> None:
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise OSError("there is no such folder.")
        self.name, self.commit = name, revision
        if (config := self.find(_CONFIG)) is None:
            raise OSError(f"it has no {_CONFIG}.")
        # A branch may move between two downloads, so the other files come from this commit.
        self.folder, self.commit = config.parent, config.parent.name

    def find(self, file: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, file, revision=self.commit))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The HTTP client's own errors share no base with the hub's.
            raise OSError(self._advice(file, error)) from error

    def _advice(self, file: str, error: Exception) -> str:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        revision = f" --revision {self.commit}" if self.commit else ""
        return (
            f"it is not a folder, and its {file} could not be fetched from the Hugging Face hub "
            f"({reason or type(error).__name__}). Check the name and the connection. To work "
            f"offline, run `hf download {self.name}{revision} --local-dir FOLDER` on a connected "
            "machine, copy the folder here, and give it as the `model` of PretrainedEmbedding. "
            "The 'dense' preset needs no weights."
        )


def _needed(source: _Folder | _Hub, file: str) -> Path:
    if (path := source.find(file)) is None:
        raise OSError(f"it has no {file}.")
    return path


def _preprocessor(source: _Folder | _Hub) -> dict[str, Any]:
    if path := source.find(_PREPROCESSOR):
        return _read_json(path)
    path = source.find(_PROCESSOR)  # Networks of both text and images may keep it here.
    settings = _read_json(path).get("image_processor") if path else None
    if not isinstance(settings, dict):
        raise OSError(f"it has no {_PREPROCESSOR}, which says how pixels are to be scaled.")
    return settings


def _weight_files(source: _Folder | _Hub, config: dict[str, Any]) -> list[str]:
    """The config may name the weights, and an index their parts. Either could name a pickle."""
    named = config.get("transformers_weights")
    if named is None:
        named = next((file for file in (_WEIGHTS, _INDEX) if source.find(file)), None)
    if named is None:
        raise OSError(f"it has no {_WEIGHTS}. Only safetensors weights are read, never pickles.")
    if not str(named).endswith(".safetensors.index.json"):
        return [_vetted(named, ".safetensors")]
    parts = _read_json(_needed(source, _vetted(named, ".json"))).get("weight_map")
    if not isinstance(parts, dict) or not parts:
        raise ValueError(f"{named} lists no weights.")
    return sorted({_vetted(file, ".safetensors") for file in parts.values()})


def _vetted(file: Any, suffix: str) -> str:
    if not (isinstance(file, str) and file.endswith(suffix)):
        raise ValueError(
            f"it names {file!r} for its weights. Only safetensors weights are read, never pickles."
        )
    if any(
        path.anchor or ".." in path.parts for path in (PurePosixPath(file), PureWindowsPath(file))
    ):
        raise ValueError(f"it names {file!r} for its weights, which is outside its folder.")
    return file


def _read_json(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise damaged(path, error) from error
    if not isinstance(settings, dict):
        raise damaged(path, "it holds no settings")
    return settings


def _check_whole(path: Path) -> None:
    try:
        with safe_open(path, "numpy"):
            pass
    except SafetensorError as error:
        raise damaged(path, error) from error


def damaged(path: Path, reason: object) -> ValueError:
    # The hub's cache holds links, and would link a deleted one to the same damaged file again.
    return ValueError(
        f"{path.name} is damaged or cut short ({reason}). "
        f"Delete {path.resolve()}, and download or copy it again."
    )
