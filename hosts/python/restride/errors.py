"""The exceptions. Each has the name of onnxruntime's for the same failure, where that has one."""


class Fail(RuntimeError):
    """Any failure of Restride's."""


class InvalidArgument(Fail, ValueError):
    """A wrong name, type, rank, shape or option."""


class InvalidGraph(Fail):
    """The model is damaged, or breaks the rules of its format."""


class Unsupported(Fail, NotImplementedError):
    """The model is valid, but needs something that Restride lacks."""


class NoSuchFile(Fail, OSError):
    """A file cannot be read or written."""


class OutOfMemory(Fail, MemoryError):
    pass


class LimitExceeded(Fail):
    """The memory budget, or one of Restride's limits on a model's size."""


class Cancelled(Fail):
    """RunOptions.terminate ended the run."""


_BY_STATUS = {
    1: InvalidArgument,
    2: InvalidGraph,
    3: Unsupported,
    4: NoSuchFile,
    5: OutOfMemory,
    6: LimitExceeded,
    8: Cancelled,
}


def error_of(status: int, message: str) -> Fail:
    """The exception for a status of the C API."""
    return _BY_STATUS.get(status, Fail)(message)
