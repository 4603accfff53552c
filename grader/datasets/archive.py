"""The stored form of a data set: an .npz of plain numeric arrays, never a pickle, and the digest of its content."""

import hmac
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.datasets.dataset import Dataset, Rows

ARCHIVE_FORMAT = 1
_PARTS = ("train", "quiz", "test")
_DAMAGE = (FileNotFoundError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class _About(msgspec.Struct):
    format: int
    features: list[str]
    target: str
    kind: str
    frame: bool
    original_ids: dict[str, list[str]]


def _json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def _arrays(dataset: Dataset) -> Iterator[tuple[str, NDArray[Any]]]:
    """Column N of a part is `PART.N`, the target last. Text is positions in the list `PART.N.words`, -1 if missing."""
    features = list(dataset.train.X.columns)
    about = _About(ARCHIVE_FORMAT, features, dataset.target, dataset.kind, dataset.frame, dataset.original_ids)
    yield "about", _json(about)
    for part, rows in zip(_PARTS, (dataset.train, dataset.quiz, dataset.test), strict=True):
        for number, values in enumerate([*(rows.X[name].to_numpy() for name in features), rows.y]):
            if values.dtype.kind not in "iuf":
                values, words = pd.factorize(values)
                yield f"{part}.{number}.words", _json([str(word) for word in words])
            yield f"{part}.{number}", np.ascontiguousarray(values, "<f8" if values.dtype.kind == "f" else "<i8")


def _digest(arrays: Iterable[tuple[str, NDArray[Any]]], secret: bytes) -> str:
    digest = hmac.new(secret, b"data set", "sha256")
    for name, values in arrays:
        digest.update(f"\0{name} {values.dtype.str} {len(values)}\0".encode())
        digest.update(values.data)
    return digest.hexdigest()


def digest_of(dataset: Dataset, secret: bytes) -> str:
    """Salted, so that nobody can test a guess at the sealed labels against it. The source's name has no part in it."""
    return _digest(_arrays(dataset), secret)


def pack(dataset: Dataset) -> bytes:
    arrays: dict[str, Any] = {"source": _json(dataset.source), **dict(_arrays(dataset))}
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def source_of(path: Path) -> str:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return msgspec.json.decode(stored["source"].tobytes(), type=str)
    except _DAMAGE:
        return "damaged"


def unpack(path: Path, secret: bytes | None) -> Dataset | None:
    """None unless the file holds just what its name is the digest of. Without `secret`, only damage is noticed."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        source = msgspec.json.decode(arrays.pop("source").tobytes(), type=str)
    except _DAMAGE:
        return None
    if secret and _digest(arrays.items(), secret) != path.stem:
        return None
    about = msgspec.json.decode(arrays["about"].tobytes(), type=_About)

    def column(name: str) -> Any:
        if f"{name}.words" not in arrays:
            return arrays[name]
        return np.array([*msgspec.json.decode(arrays[f"{name}.words"].tobytes()), np.nan], object)[arrays[name]]

    def rows(part: str) -> Rows:
        X = pd.DataFrame({name: column(f"{part}.{number}") for number, name in enumerate(about.features)})
        y = column(f"{part}.{len(about.features)}")
        return Rows(X, y.astype(str) if y.dtype == object else y)

    train, quiz, test = map(rows, _PARTS)
    return Dataset(train, quiz, test, about.target, path.stem, source, about.kind, about.frame, about.original_ids)
