"""An append-only table in a Zarr group, which a kill at any moment leaves whole.

Zarr's own `append` writes the new shape before the data, so a kill leaves phantom rows. Here the
arrays grow ahead of need, and the group's `rows` attribute, written last, says how many count.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer import Buffer
from zarr.storage import LocalStore

from pbo_hpc import files
from pbo_hpc.errors import PboError

MAX_WIDTH = 256


class Damage(PboError):
    """A file of the store is missing, or does not hold what was written to it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing")
        self.path = path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the many ways in which Zarr fails on a bad file into `Damage` that names the file."""
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise Damage(path) from error


class DurableStore(LocalStore):
    """Zarr renames its files into place, but does not wait until they are on the disk.

    Which of the two ways to write it takes depends on the codec pipeline that is configured.
    """

    async def set(self, key: str, value: Buffer) -> None:
        self.set_sync(key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(path, value.to_bytes())


def create_group(store: LocalStore | Path, **attributes: Any) -> zarr.Group:
    """In Zarr's format 3, whatever the user's own configuration of Zarr prefers."""
    return zarr.create_group(store, zarr_format=3, attributes=attributes)


class AppendOnlyTable:
    """One writer at a time; any number of readers, each seeing the rows committed at opening."""

    def __init__(self, folder: Path, block: int) -> None:
        self.folder, self._block = folder, block
        self._arrays: dict[str, zarr.Array] = {}
        with reading(folder / "zarr.json"):
            folder.stat()  # Zarr would make a missing folder, even for a reader
            self._group = zarr.open_group(DurableStore(folder), mode="r+", zarr_format=3)
            self.rows = int(self._group.attrs["rows"])  # type: ignore[arg-type]

    @staticmethod
    def create(folder: Path, block: int, columns: Mapping[str, tuple[Any, list[str]]]) -> None:
        """`columns` gives each array's type and dimension names; a chunk holds `block` rows."""
        group = create_group(DurableStore(folder), rows=0)
        for name, (dtype, dimensions) in columns.items():
            group.create_array(
                name,
                shape=(0,) * len(dimensions),
                chunks=(block, MAX_WIDTH)[: len(dimensions)],
                dtype=dtype,
                fill_value="" if dtype is str else np.nan,
                dimension_names=dimensions,
                compressors=[ZstdCodec(level=1), Crc32cCodec()],
            )

    def append(self, **columns: np.ndarray) -> None:
        for name, values in columns.items():
            self.write(name, self.rows, values)
        rows = self.rows + len(values)
        self._group.update_attributes({"rows": rows})
        self.rows = rows

    def write(self, name: str, start: int, values: np.ndarray) -> None:
        array, block = self._array(name), self._block
        needed = (-(-(start + len(values)) // block) * block, *values.shape[1:])
        if (shape := tuple(map(max, needed, array.shape))) != array.shape:
            array.resize(shape)
        rows = slice(start, start + len(values))
        with reading(self._chunk(name, start)):
            array[(rows, *map(slice, values.shape[1:]))] = values

    def blocks(self) -> list[range]:
        """The committed rows, chunk by chunk."""
        block = self._block
        return [range(at, min(at + block, self.rows)) for at in range(0, self.rows, block)]

    def read(self, name: str, rows: range) -> np.ndarray:
        """One of `blocks`. Zarr would read a missing chunk as its fill value, in silence."""
        with reading(chunk := self._chunk(name, rows.start)):
            chunk.stat()
            values = np.asarray(self._array(name)[rows.start : rows.stop])
        if len(values) != len(rows) or (values.dtype.kind in "OTU" and not all(values)):
            raise Damage(chunk)
        return values

    def _chunk(self, name: str, row: int) -> Path:
        index = (row // self._block, 0)[: self._array(name).ndim]
        return self.folder.joinpath(name, "c", *map(str, index))

    def _array(self, name: str) -> zarr.Array:
        if name not in self._arrays:
            with reading(self.folder / name / "zarr.json"):
                array = zarr.open_array(self._group.store, path=name, mode="r+", zarr_format=3)
            self._arrays[name] = array.with_config({"write_empty_chunks": True})
        return self._arrays[name]
