"""The SDK behind HTTP and JSON. Its other modules need the `http` extra."""

from importlib.util import find_spec

LIBRARIES = ("httptools", "starlette", "uvicorn")
MISSING_EXTRA = "HTTP needs the `http` extra: in a clone of ASC, run `pip install '.[http]'`"


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))
