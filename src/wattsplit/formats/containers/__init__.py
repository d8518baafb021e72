"""From a path to the documents in it: unpacked, within the limits, and known by their content."""

import gzip
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wattsplit.errors import WattsplitError
from wattsplit.formats.options import check_limit
from wattsplit.readings.limits import MAX_BYTES, MAX_EXPANSION, MAX_FILES

_MOST_NESTING = 2
_OTHER_WORKBOOKS = {"xl/workbook.bin", "content.xml", "Index/Document.iwa"}
_KINDS = {
    b"PAR1": "parquet",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b": "gzip",
}


class Document(NamedTuple):
    """One file's content. `kind` is parquet, workbook or text; or sheet, for a workbook's rows."""

    name: str
    kind: str
    data: bytes = b""
    rows: Sequence[Sequence[str]] = ()
    title: str = ""  # of a sheet


def stem_of(name: str) -> str:
    """Return a file's name without its folders and suffixes."""
    path = PurePosixPath(name)
    path = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return path.stem if path.suffix[1:2].isalpha() else path.name


def is_clutter(name: str) -> bool:
    """Return whether a file in a folder or an archive is plainly not a meter's."""
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    papers = {".pdf", ".md", ".html", ".png", ".jpg", ".xsl", ".xslt", ".xsd", ".ini", ".db"}
    return hidden or path.suffix.lower() in papers or path.stem.lower() in ("readme", "license")


def open_documents(path: Path) -> Iterator[Document]:
    """Yield the file, or each file that it packs."""
    try:
        if path.exists() and not path.is_file():
            raise WattsplitError(f"{path} is not a regular file. Save the readings to one.")
        size = path.stat().st_size
        check_limit(str(path), size / 2**30, MAX_BYTES >> 30, "GB")
        with path.open("rb") as file:
            blank = not file.read(4096).strip(b"\0")
        data = b"" if blank else path.read_bytes()
    except FileNotFoundError:
        raise WattsplitError(f"there is no file {path}. Check its name and folder.") from None
    except OSError as error:
        raise WattsplitError(f"cannot read {path}: {error.strerror}.") from error
    yield from _unpack(path.name, data, _Room(path.name, most_unpacked(size)), 0)


def most_unpacked(size: int) -> int:
    """Return the bytes that a file of this size may expand to. A small one always has 32 MB."""
    return min(MAX_BYTES, max(32 << 20, MAX_EXPANSION * size))


@dataclass
class _Room:
    """What one file may still expand to."""

    name: str
    size: int
    files: int = MAX_FILES

    def take(self, size: int, files: int = 0) -> None:
        self.size -= size
        self.files -= files
        if self.size < 0 or self.files < 0:
            raise WattsplitError(
                f"{self.name} unpacks to more than the limit ({MAX_EXPANSION} times its size, "
                f"{MAX_BYTES >> 30} GB, {MAX_FILES:,} files). If you trust it, unpack it yourself."
            )


@contextmanager
def damaged(name: str, what: str) -> Iterator[None]:
    """Turn whatever a library raises on a broken file into one line."""
    try:
        yield
    except (WattsplitError, MemoryError):
        raise
    except Exception as error:
        raise WattsplitError(
            f"{name} cannot be opened as {what}: it is cut off, damaged or locked with a password. "
            "Download or save it again."
        ) from error


def _unpack(name: str, data: bytes, room: _Room, depth: int) -> Iterator[Document]:
    kind = next((kind for magic, kind in _KINDS.items() if data.startswith(magic)), "text")
    if kind not in ("zip", "gzip"):
        yield Document(name, kind, data)
        return
    if depth > _MOST_NESTING:
        raise WattsplitError(f"{room.name} has archives nested too deeply. Unpack it yourself.")
    if kind == "gzip":
        with damaged(name, "a gzip file"), gzip.open(io.BytesIO(data)) as stream:
            while chunk := stream.read(1 << 20):  # count it all before any is kept
                room.take(len(chunk))
            data = gzip.decompress(data)
        yield from _unpack(name, data, room, depth + 1)
        return
    with damaged(name, "a zip file or workbook"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    members = [member for member in archive.infolist() if not member.is_dir()]
    room.take(sum(member.file_size for member in members), len(members))
    if _OTHER_WORKBOOKS & set(archive.namelist()):
        raise WattsplitError(f"{name} is a kind of workbook that is not read. Save it as xlsx.")
    if "xl/workbook.xml" in archive.namelist():
        with damaged(name, "a workbook"):
            if archive.testzip():  # its reader would not stop at the sizes that the file claims
                raise zipfile.BadZipFile
        yield Document(name, "workbook", data)
        return
    for member in members:
        if not is_clutter(member.filename):
            with damaged(name, "a zip file"), archive.open(member) as file:
                content = file.read(member.file_size + 1)
            yield from _unpack(f"{name}/{member.filename}", content, room, depth + 1)
