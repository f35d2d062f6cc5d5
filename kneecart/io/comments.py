"""Put a short ASCII comment into a finished file of any of our formats, where readers ignore it."""

import io
import struct
import zipfile
import zlib

PNG = b"\x89PNG"
JSON_KEY = "seal"


def with_comment(data: bytes, text: bytes) -> bytes | None:
    """A file's contents with `text` of up to 48 bytes near one end; `None` if it has no room."""
    for offset, signature, insert in FORMATS:
        if data.startswith(signature, offset):
            return insert(data, text)
    return None


def _splice(data: bytes, start: int, text: bytes, replaced: int = 0) -> bytes:
    return data[:start] + text + data[start + replaced :]


def _nrrd(data: bytes, text: bytes) -> bytes:
    return data.replace(b"\n", b"\n# %b\n" % text, 1)


def _metaimage(data: bytes, text: bytes) -> bytes:
    return data.replace(b"\n", b"\nComment = %b\n" % text, 1)


def _nifti(data: bytes, text: bytes) -> bytes:
    """In the field `descrip`."""
    return _splice(data, 148, text, len(text))


def _gzip(data: bytes, text: bytes) -> bytes:
    """The flag 0x10 announces a comment after the ten bytes of header (RFC 1952)."""
    return data[:3] + b"\x10" + data[4:10] + text + b"\0" + data[10:]


def _dicom(data: bytes, text: bytes) -> bytes:
    """In the preamble, which the standard leaves to the application."""
    return _splice(data, 0, text, len(text))


def _stl(data: bytes, text: bytes) -> bytes:
    """At the end of the 80 bytes of header."""
    return _splice(data, 80 - len(text), text, len(text))


def _png(data: bytes, text: bytes) -> bytes:
    """As a text chunk (length, type, contents, checksum) after the header chunk."""
    chunk = b"tEXtComment\0" + text
    length, checksum = struct.pack(">I", len(chunk) - 4), struct.pack(">I", zlib.crc32(chunk))
    return _splice(data, 33, length + chunk + checksum)


def _jpeg(data: bytes, text: bytes) -> bytes:
    """As a COM segment after the JFIF segment."""
    segment = b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text
    return _splice(data, 4 + int.from_bytes(data[4:6]), segment)


def _pdf(data: bytes, text: bytes) -> bytes:
    """After everything that is found by its offset."""
    return _splice(data, data.rindex(b"startxref"), b"%%%b\n" % text)


def _zip(data: bytes, text: bytes) -> bytes:
    """As the last member's comment. A copy cut short in the archive's own would pass for whole."""
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        archive.infolist()[-1].comment = text
        archive.comment = b""  # which has the list of members written anew
    return file.getvalue()


def _markup(data: bytes, text: bytes) -> bytes:
    return data + b"<!-- %b -->\n" % text


def _json(data: bytes, text: bytes) -> bytes:
    """JSON has no comments, so the object gets a last member."""
    end = len(data.rstrip()[:-1].rstrip())
    comma = b"," if end > 1 else b""
    return _splice(data, end, b'%b\n "%b": "%b"' % (comma, JSON_KEY.encode(), text))


FORMATS = (
    (0, b"NRRD", _nrrd),
    (0, b"ObjectType = ", _metaimage),
    (0, b"\x1f\x8b\x08\0", _gzip),
    (0, b"KneeCartilage output.", _stl),
    (0, PNG, _png),
    (0, b"\xff\xd8\xff\xe0", _jpeg),
    (0, b"%PDF", _pdf),
    (0, b"PK\x03\x04", _zip),
    (0, b"<", _markup),
    (0, b"{", _json),
    (128, b"DICM", _dicom),
    (344, b"n+1\0", _nifti),
)
"""Each format is known by the bytes at an offset, since a model file may have any ending."""
