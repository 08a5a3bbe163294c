"""Saved messages, through the rules that the gateway runs. Each reader is offered a file in turn."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from threadwise.domain.inputs.wire import Json
from threadwise.ports.reader import Reader, UnreadableInput


class Explainer:
    """A file that cannot be read is noted in `problems`, and the others are still explained."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers
        self.problems: list[str] = []

    def sizes(self, paths: Iterable[Path]) -> dict[Path, int]:
        """Of the files, and of those in the folders."""
        sizes: dict[Path, int] = {}
        for path in paths:
            with self._noting(path):
                offers = (each.files_in(path) for each in self._readers) if path.is_dir() else ()
                files = next((files for files in offers if files is not None), [path])
                sizes |= {file: file.stat().st_size for file in files}
        return sizes

    def rows(self, files: Iterable[Path]) -> Iterable[Json]:
        rows: list[Json] = []
        for file in files:
            with self._noting(file):
                rows += self._read(file)
        return chain(*(reader.finish() for reader in self._readers), rows)

    def _read(self, file: Path) -> Iterable[Json]:
        suffix = file.suffix.lower()
        try:
            document = json.loads(file.read_bytes()) if suffix == ".json" else None
        except (ValueError, RecursionError) as error:
            raise UnreadableInput(f"{file} is not valid JSON: {error}") from None
        readers = [each for each in self._readers if each.suffix == suffix]
        readers = readers or [each for each in self._readers if not each.suffix]
        for reader in readers:
            if (rows := reader.read(file, document)) is not None:
                return rows
        kinds = " nor ".join(reader.reads for reader in readers)
        raise UnreadableInput(f"{file} is {'neither' if readers[1:] else 'not'} {kinds}")

    @contextmanager
    def _noting(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.problems.append(f"cannot read {path}: {error.strerror}")
        except UnreadableInput as error:
            self.problems.append(str(error))
