"""A GIFTI file's maps, one at a time. nibabel holds a whole file at once, and packs and unpacks it slowly."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from isal import isal_zlib
from nibabel.gifti import GiftiImage
from nibabel.nifti1 import data_type_codes

from mvpa_pairs.io.deflate import ZLIB, deflated

_USUAL_HEAD_BYTES, _HEAD_BYTES = 2**14, 2**20
_CHUNK_BYTES = 2**19
_ARRAY_TAG = re.compile(rb"<DataArray\b[^>]*>")


class GiftiHeader(NamedTuple):
    """What the start of a GIFTI file says."""

    n_vertices: int
    n_maps: int
    meta: dict[str, str]
    is_plain: bool
    """Whether each map is an array of its own, in base64, as fMRIPrep, FreeSurfer and Workbench write them."""
    intent: str
    """That of the first array, such as NIFTI_INTENT_TTEST."""


def read_gifti_header(path: Path) -> GiftiHeader:
    """Reads the two ends of the file. A damaged one raises ValueError, KeyError or a parser's error."""
    with path.open("rb") as file:
        start = file.read(_USUAL_HEAD_BYTES)
        head = (start if b"<Data>" in start else start + file.read(_HEAD_BYTES)).partition(b"<Data>")[0]
        file.seek(max(path.stat().st_size - 1000, 0))
        if b"</GIFTI>" not in file.read():
            raise ValueError("it does not end as GIFTI does")
    root = ElementTree.fromstring(head + b"</DataArray></GIFTI>")
    (first,) = root.iter("DataArray")
    if first.get("Intent") in ("NIFTI_INTENT_POINTSET", "NIFTI_INTENT_TRIANGLE", "NIFTI_INTENT_NODE_INDEX"):
        raise ValueError("it holds a mesh or a list of vertices, and not a value for each vertex")
    n_columns = int(first.get("Dim1", 1)) if int(first.attrib["Dimensionality"]) > 1 else 1
    meta = {entry.findtext("Name", ""): entry.findtext("Value", "") for entry in root.iter("MD")}
    is_plain = n_columns == 1 and first.attrib["Encoding"].endswith("Base64Binary")
    n_maps = int(root.attrib["NumberOfDataArrays"]) * n_columns
    return GiftiHeader(int(first.attrib["Dim0"]), n_maps, meta, is_plain, first.get("Intent", ""))


def stream_gifti(path: Path, header: GiftiHeader) -> Iterator[np.ndarray]:
    """[vertex] for each map, in its stored type."""
    if header.is_plain:
        maps = _plain_maps(path)
    else:
        arrays = (array.data for array in GiftiImage.from_filename(path).darrays)
        maps = (values for array in arrays for values in array.reshape(len(array), -1).T)
    for number, values in zip(range(header.n_maps), maps, strict=True):
        if len(values) != header.n_vertices:
            raise ValueError(f"map {number + 1} has {len(values):,} vertices, and the first {header.n_vertices:,}")
        yield values


def gifti_bytes(maps: np.ndarray, side: str, names: Sequence[str] = ()) -> bytes:
    """A GIFTI file of `maps[map, vertex]` on the "left" or "right" cortex, in float32, with their names if given."""
    import pybase64

    root = ElementTree.Element("GIFTI", Version="1.0", NumberOfDataArrays=str(len(maps)))
    _add_metadata(root, "AnatomicalStructurePrimary", f"Cortex{side.title()}")
    for number, values in enumerate(maps):
        array = ElementTree.SubElement(
            root,
            "DataArray",
            Intent="NIFTI_INTENT_NONE",
            DataType="NIFTI_TYPE_FLOAT32",
            ArrayIndexingOrder="RowMajorOrder",
            Dimensionality="1",
            Dim0=str(len(values)),
            Encoding="GZipBase64Binary",
            Endian="LittleEndian",
            ExternalFileName="",
            ExternalFileOffset="0",
        )
        if names:
            _add_metadata(array, "Name", names[number])
        packed = b"".join(deflated([values.astype("<f4").tobytes()], ZLIB))
        ElementTree.SubElement(array, "Data").text = pybase64.b64encode_as_string(packed)
    return ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True)


def _add_metadata(element: ElementTree.Element, name: str, value: str) -> None:
    entry = ElementTree.SubElement(ElementTree.SubElement(element, "MetaData"), "MD")
    ElementTree.SubElement(entry, "Name").text = name
    ElementTree.SubElement(entry, "Value").text = value


def _plain_maps(path: Path) -> Iterator[np.ndarray]:
    """Only the arrays' tags go through an XML parser, which would take longer over their data than to unpack them."""
    import pybase64

    with path.open("rb") as file:
        text, start, filled = bytearray(_CHUNK_BYTES), 0, 0
        while True:
            # What is left over moves to the front of one buffer, which stays small enough for the processor's cache.
            text[: filled - start] = text[start:filled]
            start, filled = 0, filled - start
            if len(text) < 2 * filled:
                text += bytes(len(text))
            if not (n_read := file.readinto(memoryview(text)[filled:])):
                return
            filled += n_read
            while (opening := text.find(b"<Data>", start, filled)) >= 0:
                if (end := text.find(b"<", opening + 1, filled)) < 0:
                    break
                (tag,) = _ARRAY_TAG.findall(text, start, opening)
                dtype, is_packed = _storage(bytes(tag))
                stored = pybase64.b64decode(memoryview(text)[opening + len(b"<Data>") : end])
                yield np.frombuffer(
                    isal_zlib.decompress(stored, bufsize=2 * len(stored)) if is_packed else stored, dtype
                )
                start = end


@lru_cache(maxsize=8)
def _storage(tag: bytes) -> tuple[np.dtype, bool]:
    """An array's type, and whether it is compressed."""
    array = ElementTree.fromstring(tag + b"</DataArray>").attrib
    dtype = data_type_codes.dtype[array["DataType"]].newbyteorder(">" if array["Endian"] == "BigEndian" else "<")
    return dtype, array["Encoding"] == "GZipBase64Binary"
