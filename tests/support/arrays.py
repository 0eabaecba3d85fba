"""The arrays of a saved file, read and written from docs/file-format.md alone."""

import json
import zlib

import numpy as np

DTYPES = {"U8": "u1", "U32": "<u4", "U64": "<u8", "F32": "<f4", "F64": "<f8"}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def arrays_of(content):
    """Each array by name, as a copy. The checksum is not looked at."""
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    del header["__metadata__"]
    data = bytearray(content[start:])
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in header.items()
    }


def content_of(arrays):
    """A file of these arrays, with a true checksum."""
    header, parts, end, checksum = {}, [], 0, 0
    for name, array in sorted(arrays.items()):
        data = array.tobytes()
        offsets = [end, end := end + len(data)]
        header[name] = {"dtype": NAMES[array.dtype], "shape": array.shape, "data_offsets": offsets}
        parts.append(data)
        size = len(data).to_bytes(8, "little")
        checksum = zlib.crc32(name.encode() + b"\0" + size + data, checksum)
    header["__metadata__"] = {"truerate": json.dumps({"version": 1, "checksum": checksum})}
    text = json.dumps(header).encode()
    return b"".join([len(text).to_bytes(8, "little"), text, *parts])


def json_of(array):
    return json.loads(array.tobytes())


def json_array(value):
    return np.frombuffer(bytearray(json.dumps(value).encode()), np.uint8)
