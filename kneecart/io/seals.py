"""Tell a file that is still exactly what we wrote from one that was edited or is not ours.

Each output carries a seal: a checksum of all its other bytes, at a place that its format keeps for
comments. The seal travels with the file, and is in place from the moment the file is. Any edit
breaks it, and a program that saves the file anew drops or breaks it.

CSV has no such place. So the checksum of `table.csv` is kept beside it, in `.table.csv.seal`.
"""

import hashlib
import os
import re
from pathlib import Path

from kneecart.io.comments import PNG, with_comment

PREFIX, DIGITS = b"kneecart-seal-", 32
BLANK = PREFIX + b"0" * DIGITS
SEAL = re.compile(PREFIX + b"([0-9a-f]{%d})" % DIGITS)
REACH = 512  # bytes from either end of a file, within which every format has its seal


def is_sealed(path: Path) -> bool:
    """Whether a file is byte for byte one that we wrote."""
    try:
        if seal_file(path).is_file():
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            if checksum.encode() in seal_file(path).read_bytes().split():
                return True
        return _bears_seal(path) and _holds_valid_seal(path.read_bytes())
    except OSError:
        return False


def was_sealed(path: Path) -> bool:
    """Whether a file has a seal, be it whole or broken."""
    try:
        return seal_file(path).exists() or _bears_seal(path)
    except OSError:
        return False


def _bears_seal(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(REACH)
        file.seek(max(file.seek(0, os.SEEK_END) - REACH, 0))
        return bool(SEAL.search(head) or SEAL.search(file.read(REACH)))


def seal_file(path: Path) -> Path:
    """Where the seal is kept for a file that has no room for it."""
    return path.with_name(f".{path.name}.seal")


def seal_and_move(draft: Path, path: Path) -> None:
    """Seal `draft`, which lies beside `path` under a name of its own, and move it to `path`."""
    data = draft.read_bytes()
    if _holds_valid_seal(data):
        draft.replace(path)
    elif sealed := _with_seal(data):
        draft.write_bytes(sealed)
        draft.replace(path)
    else:
        # Until the file is moved both versions count, so that a kill between the steps is harmless.
        versions = [data, path.read_bytes()] if is_sealed(path) else [data]
        _write_seal_file(path, versions, draft)
        draft.replace(path)
        _write_seal_file(path, [data], draft)


def _with_seal(data: bytes) -> bytes | None:
    blank = with_comment(data, BLANK) or b""
    place = next((seal for seal in _seals_in(blank) if seal[0] == BLANK), None)
    return place and with_comment(data, PREFIX + _checksum_around(blank, place))


def _write_seal_file(path: Path, versions: list[bytes], file_draft: Path) -> None:
    draft = file_draft.with_name(f"{file_draft.name}.seal")
    try:
        draft.write_text("".join(f"{hashlib.sha256(data).hexdigest()}\n" for data in versions))
        draft.replace(seal_file(path))
    finally:
        draft.unlink(missing_ok=True)


def _holds_valid_seal(data: bytes) -> bool:
    return any(seal[1] == _checksum_around(data, seal) for seal in _seals_in(data))


def _seals_in(data: bytes) -> list[re.Match[bytes]]:
    return [*SEAL.finditer(data, 0, REACH), *SEAL.finditer(data, max(len(data) - REACH, 0))]


def _checksum_around(data: bytes, seal: re.Match[bytes]) -> bytes:
    # In a PNG, the four bytes after the seal are a checksum of the seal itself.
    end = seal.end() + (4 if data.startswith(PNG) else 0)
    digest = hashlib.sha256(memoryview(data)[: seal.start(1)])
    digest.update(memoryview(data)[end:])
    return digest.hexdigest()[:DIGITS].encode()
