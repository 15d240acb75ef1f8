"""Restride's exceptions under all the names that programs for onnxruntime catch."""

from restride.errors import Fail, InvalidArgument, InvalidGraph, NoSuchFile, Unsupported

EngineError = EPFail = RuntimeException = Fail
InvalidProtobuf = NoModel = InvalidGraph
NotImplemented = Unsupported

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "NoModel",
    "NoSuchFile",
    "NotImplemented",
    "RuntimeException",
]
