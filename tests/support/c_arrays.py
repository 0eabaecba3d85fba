"""A producer for Arrow's C data interface, which exports whatever it is told to, valid or not."""

import ctypes
import errno
import struct
from ctypes import CFUNCTYPE, POINTER, Structure, addressof, c_char_p, c_int, c_int64, c_void_p
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np


@dataclass
class Node:
    """An array and its type. A buffer is bytes, or None for a null pointer."""

    format: bytes
    length: int
    buffers: list
    offset: int = 0
    null_count: int = 0
    children: list = field(default_factory=list)
    dictionary: "Node | None" = None


def packed(dtype, values):
    return np.array(values, dtype).tobytes()


def bitmap(flags):
    return np.packbits(np.array(flags, bool), bitorder="little").tobytes()


def texts(words, ends=None):
    ends = ends or [*accumulate(map(len, words), initial=0)]
    return Node(b"u", len(words), [None, packed("i4", ends), b"".join(words)])


def view(word, buffer, start):
    if len(word) <= 12:
        return struct.pack("<i12s", len(word), word)
    return struct.pack("<i4sii", len(word), word, buffer, start)


def views(words, buffer=0, shift=0):
    data = b"".join(words)
    own = b"".join(view(word, buffer, data.index(word) + shift) for word in words)
    return Node(b"vu", len(words), [None, own, data, packed("i8", [len(data)])])


def members(kind, names):
    return [(name, kind) for name in names.split()]


class Schema(Structure):
    _fields_ = (
        *members(c_char_p, "format name metadata"),
        *members(c_int64, "flags n_children"),
        *members(c_void_p, "children dictionary release private_data"),
    )


class Array(Structure):
    _fields_ = (
        *members(c_int64, "length null_count offset n_buffers n_children"),
        *members(c_void_p, "buffers children dictionary release private_data"),
    )


class Stream(Structure):
    _fields_ = members(c_void_p, "get_schema get_next get_last_error release private_data")


NULLABLE = 2
FAILURE = ctypes.create_string_buffer(b"the disk \xff failed")
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def address_of(function):
    return ctypes.cast(function, c_void_p).value


class Exporter:
    """Owns all that it exports. Releasing an array overwrites its buffers."""

    def __init__(self):
        self.kept = []
        # The places of the buffers of each array that has not been released.
        self.lent = {}
        self.faults = []
        self.release_array = CFUNCTYPE(None, POINTER(Array))(self._release_array)
        self.release_schema = CFUNCTYPE(None, POINTER(Schema))(self._release)

    def keep(self, thing):
        self.kept.append(thing)
        return addressof(thing)

    def place(self, buffer):
        """The address of a copy. It is exactly as long, for valgrind to see a read past its end."""
        return self.keep((ctypes.c_char * len(buffer)).from_buffer_copy(buffer))

    def _pointers(self, addresses):
        return self.keep((c_void_p * len(addresses))(*addresses))

    def _release(self, pointer):
        pointer[0].release = None

    def _release_array(self, array):
        if array[0].private_data not in self.lent:
            self.faults.append("an array was released twice, or a child by itself")
        for address, size in self.lent.pop(array[0].private_data, ()):
            ctypes.memset(address, 0xA5, size)
        self._release(array)

    def schema(self, node):
        children = self._pointers([self.keep(self.schema(child)) for child in node.children])
        dictionary = node.dictionary and self.keep(self.schema(node.dictionary))
        parts = (len(node.children), children, dictionary, address_of(self.release_schema))
        schema = Schema(node.format, b"column", None, NULLABLE, *parts)
        self.keep(schema)
        return schema

    def _array(self, node, places):
        buffers = [None if buffer is None else self.place(buffer) for buffer in node.buffers]
        places += [(at, len(own)) for at, own in zip(buffers, node.buffers, strict=True) if at]
        children = [self.keep(self._array(child, places)) for child in node.children]
        dictionary = node.dictionary and self.keep(self._array(node.dictionary, places))
        sizes = (node.length, node.null_count, node.offset, len(buffers), len(children))
        parts = (self._pointers(buffers), self._pointers(children), dictionary)
        return Array(*sizes, *parts, address_of(self.release_array))

    def array(self, node):
        places = []
        array = self._array(node, places)
        array.private_data = self.keep(array)
        self.lent[array.private_data] = places
        return array


class AsArray(Exporter):
    """`typed`, if given, is the node whose type is claimed."""

    def __init__(self, node, typed=None):
        super().__init__()
        self.node, self.typed = node, typed or node

    def __arrow_c_array__(self, requested_schema=None):
        return (
            new_capsule(addressof(self.schema(self.typed)), b"arrow_schema", None),
            new_capsule(addressof(self.array(self.node)), b"arrow_array", None),
        )


class AsStream(Exporter):
    """Its call number `fails_at` fails. The first, 0, is for the schema."""

    def __init__(self, typed, chunks, fails_at=None):
        super().__init__()
        self.typed, self.chunks, self.fails_at = typed, chunks, fails_at

    def __arrow_c_stream__(self, requested_schema=None):
        chunks = enumerate([*self.chunks, None], 1)

        def get_schema(_, out):
            if self.fails_at == 0:
                return errno.EIO
            out[0] = self.schema(self.typed)
            return 0

        def get_next(_, out):
            call, chunk = next(chunks)
            if call == self.fails_at:
                return errno.EIO
            out[0] = self.array(chunk) if chunk else Array()
            return 0

        functions = (
            CFUNCTYPE(c_int, c_void_p, POINTER(Schema))(get_schema),
            CFUNCTYPE(c_int, c_void_p, POINTER(Array))(get_next),
            CFUNCTYPE(c_void_p, c_void_p)(lambda _: addressof(FAILURE) if self.fails_at else None),
            CFUNCTYPE(None, POINTER(Stream))(self._release),
        )
        self.kept.append(functions)
        stream = Stream(*map(address_of, functions))
        return new_capsule(self.keep(stream), b"arrow_array_stream", None)
