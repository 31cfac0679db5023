"""Write files whole or not at all, and never over another unasked."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

TABLE_SUFFIXES = {".ecsv": "ecsv", ".fits": "fits", ".fit": "fits", ".csv": "csv", ".tex": "latex"}


def require_writable(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with overwrite=True.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only, or not an ordinary file.")


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch path that takes the place of ``path`` if the block ends without an error."""
    require_writable(path, overwrite)
    name, path = path.name, path.resolve()  # a link is written through
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".truncsurv-") as folder:
        scratch = Path(folder, name)
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)
        os.replace(scratch, path)
