"""The text files in a file, a folder or an archive, as lines. Archives are read, never unpacked."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from qview import limits
from qview.errors import QviewError

_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
LONGEST_LINE = 1 << 20


class Allowance:
    """How far a compressed file may expand."""

    def __init__(self, path: Path) -> None:
        self.path, self.left = path, max(limits.SMALL_ARCHIVE_BYTES, limits.EXPANSION * path.stat().st_size)

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise QviewError(
                f"{self.path} expands to more than {limits.EXPANSION} times its size. If you trust it, "
                "unpack it yourself."
            )


def suffix_of(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def lines(stream: IO[bytes] | Any, name: str, allowance: Allowance) -> Iterator[str]:
    packed = name.lower().endswith(".gz")
    with io.TextIOWrapper(gzip.GzipFile(fileobj=stream) if packed else stream, encoding="utf-8-sig") as text:
        try:
            while line := text.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise QviewError(f"{name} has a line of more than {LONGEST_LINE:,} characters.")
                allowance.spend(len(line) * packed)
                yield line
        except UnicodeDecodeError as error:
            raise QviewError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


def text_files(path: Path, suffixes: tuple[str, ...]) -> Iterator[tuple[str, Iterator[str]]]:
    """Each file's name within `path`, and its lines, which must be read before the next file is asked for."""

    def wanted(name: str) -> bool:
        hidden = any(
            part.startswith((".", "__MACOSX")) and part != ".." for part in PurePosixPath(name).parts
        )
        return suffix_of(name) in suffixes and not hidden

    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if wanted(name := file.relative_to(path).as_posix()) and file.is_file():
                with file.open("rb") as stream:
                    yield name, lines(stream, name, Allowance(file))
        return
    allowance = Allowance(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            allowance.spend(sum(entry.file_size for entry in archive.infolist()))
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                if wanted(entry.filename) and not entry.is_dir():
                    yield entry.filename, lines(archive.open(entry), entry.filename, allowance)
    elif path.name.lower().endswith(_TARS):
        with tarfile.open(path) as members:
            for member in members:
                allowance.spend(member.size + tarfile.BLOCKSIZE)
                if wanted(member.name) and member.isfile():
                    yield (
                        member.name.removeprefix("./"),
                        lines(members.extractfile(member), member.name, allowance),
                    )
    elif suffix_of(path.name) in suffixes:
        with path.open("rb") as stream:
            yield "", lines(stream, path.name, allowance)
    else:
        raise QviewError(
            f"{path} is of no known kind. Use SDF, XYZ, CSV, TSV, Parquet or .xlsx, or a folder, zip or "
            "tar of SDF or XYZ files."
        )
