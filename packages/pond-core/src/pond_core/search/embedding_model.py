"""The embedding model: finding its files, cutting texts into chunks that it can read, and making their vectors."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from pond_common.folders import expand_home, user_dir
from pond_core.config import EmbeddingsConfig
from pond_core.context import Context
from pond_core.errors import ModelUnavailable
from pond_core.model.json import load_json
from pond_core.store.durability import checksum

if TYPE_CHECKING:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import DenseModelDescription

_WEIGHTS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx")
_DEFAULT_WEIGHTS = (_WEIGHTS[2], _WEIGHTS[0])
"""The first is a quarter of the size and faster. Their vectors agree to a cosine of 0.99, so they share a name."""
_BATCH = 8
_loading = threading.Lock()
_MAX_CHUNKS = 64
_CHUNK_BYTES = 900  # about 200 tokens of English, and under 512 in any script
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


@frozen
class Model:
    """`name` is on Hugging Face, or is an absolute folder. Downloads go to `cache`, or else to the hub's own."""

    name: str
    cache: str | None
    may_download: bool = True

    @classmethod
    def configured(cls, context: Context) -> Self:
        return cls.named(context.config.embeddings.model, context.env)

    @classmethod
    def named(cls, name: str, env: Mapping[str, str]) -> Self:
        # Clients start Pond in any project, and none may supply the default model by having a folder of its name.
        folder, default = expand_home(name, env), EmbeddingsConfig().model
        is_folder = folder.is_absolute() or name.startswith(".") or (folder.is_dir() and name != default)
        cache = env.get("HF_HUB_CACHE") or (None if env.get("HF_HOME") else str(user_dir("cache", env) / "models"))
        return cls(str(folder.absolute()) if is_folder else name, cache)

    @property
    def id(self) -> str:
        """What its vectors are stored under. A folder is known by its weights, wherever it lies."""
        if not Path(self.name).is_absolute():
            return self.name
        weights = _weights_in(Path(self.name))
        return _fingerprint(weights, weights.stat().st_mtime_ns)

    def load(self) -> "TextEmbedding":
        """Once for each process."""
        with _loading:
            return _load(self)

    def knows(self, word: str) -> bool:
        """Whether it has a token for the whole word, as it has for a language's common words and names."""
        tokenizer = getattr(self.load().model, "tokenizer", None)
        tokens = tokenizer.encode(word, add_special_tokens=False).tokens if tokenizer else ()
        return word in (token.lstrip("\u2581\u0120") for token in tokens)  # the marks for the start of a word

    def encode(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """Vectors of length 1."""
        prefix = ("query: " if query else "passage: ") if "e5-" in Path(self.name).name.lower() else ""
        order = np.argsort([len(text) for text in texts])  # a batch is padded to its longest text
        encoder = self.load().query_embed if query else self.load().embed
        vectors = np.array(list(encoder([prefix + texts[index] for index in order], batch_size=_BATCH)), np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors[np.argsort(order)]


def load_embedding_model(
    config: EmbeddingsConfig, env: Mapping[str, str] | None = None, *, download: bool = True
) -> None:
    """Check that the embedding model loads, after a `download` if it is missing. An error says why it does not."""
    evolve(Model.named(config.model, os.environ if env is None else env), may_download=download).load()


def chunks(text: str) -> list[str]:
    return [text[start:end] for start, end in islice(_bounds(text), _MAX_CHUNKS)]


def chunk_start(text: str, chunk: int) -> int:
    return next(islice(_bounds(text), int(chunk), None), (0, 0))[0]


def _bounds(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(text):
        piece = text[start : start + _CHUNK_BYTES].encode()[:_CHUNK_BYTES].decode(errors="ignore")
        size = len(piece)
        if start + size < len(text):
            breaks = (found + len(mark) for mark in _BREAKS if (found := piece.rfind(mark)) > len(piece) // 2)
            size = next(breaks, size)
        yield start, start + size
        start += size


@lru_cache(maxsize=2)
def _load(model: Model) -> "TextEmbedding":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        from fastembed import TextEmbedding
    except ImportError as error:
        raise ModelUnavailable(
            f"embeddings need the packages fastembed and onnxruntime ({_first_line(error)}), which Pond installs only "
            "on the platforms that docs/install.md names; install fastembed beside Pond, or turn embeddings.enabled off"
        ) from None

    listed = (found for found in TextEmbedding._list_supported_models() if found.model.lower() == model.name.lower())
    known = next(listed, None)
    is_local = Path(model.name).is_absolute()
    folder, weights = (Path(model.name), _weights_in(Path(model.name))) if is_local else _fetch(model, known)
    try:
        name = known.model if known else _register(folder, weights)
        return TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder))
    except ModelUnavailable:
        raise
    except Exception as error:  # ONNX Runtime's and the tokenizer's errors have no common base
        raise ModelUnavailable(
            f"cannot load the embedding model in {folder}: {_first_line(error)}; check embeddings.model in the config"
        ) from error


def _fetch(model: Model, known: "DenseModelDescription | None") -> tuple[Path, Path]:
    """The folder and its weights. Fetched here because fastembed would log each failure and retry for a minute."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    repository = (known and known.sources.hf) or model.name
    usual = _DEFAULT_WEIGHTS if model.name == EmbeddingsConfig().model else _WEIGHTS[:1]
    choices = [[known.model_file, *known.additional_files]] if known else [[name] for name in usual]
    cause = f"it has no {choices[0][0]}"
    for offline, weights in [*((True, weights) for weights in choices), *[(False, choices[0])] * model.may_download]:
        try:
            patterns = ["*.json", *weights]
            found = snapshot_download(
                repository, cache_dir=model.cache, allow_patterns=patterns, local_files_only=offline
            )
        except Exception as error:  # the hub raises errors of its own, of its HTTP client and of the system
            cause = cause if offline else _first_line(error)
            continue
        if all((Path(found) / name).exists() for name in (*weights, "tokenizer.json", "tokenizer_config.json")):
            return Path(found), Path(found, weights[0])
    if not model.may_download:
        raise ModelUnavailable(f"the embedding model {model.name} is not on this machine")
    raise ModelUnavailable(
        f"cannot download the embedding model {model.name} ({cause}); check the name and the network, "
        "or set embeddings.model to a local folder"
    )


def _register(folder: Path, weights: Path) -> str:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    pooling = folder / "1_Pooling" / "config.json"
    name = f"pond/{_fingerprint(weights, weights.stat().st_mtime_ns)}/{weights.parent == folder}"
    first_token = pooling.exists() and load_json(pooling.read_bytes()).get("pooling_mode_cls_token")
    if all(found["model"] != name for found in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            name,
            pooling=PoolingType.CLS if first_token else PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=name),
            dim=0,  # only reported, never used
            model_file=weights.relative_to(folder).as_posix(),
        )
    return name


def _weights_in(folder: Path) -> Path:
    for name in _WEIGHTS:
        if (folder / name).is_file():
            return folder / name
    raise ModelUnavailable(f"{folder} holds no {' or '.join(_WEIGHTS)}; check embeddings.model in the config")


@lru_cache(maxsize=8)
def _fingerprint(weights: Path, modified: int) -> str:
    return f"local-{checksum(weights)}"


def _first_line(error: Exception) -> str:
    return (str(error).strip().partition("\n")[0] or type(error).__name__)[:160].rstrip(". ")
