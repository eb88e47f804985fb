"""Whose a file is: Seatrial's, a library's, or else the user's."""

import sysconfig

_SEATRIAL = __file__.removesuffix("core/origins.py")
_LIBRARIES = (
    _SEATRIAL,
    "<",
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib", "purelib", "platlib")),
)


def is_seatrial(file: str) -> bool:
    return file.startswith(_SEATRIAL)


def is_library(file: str) -> bool:
    """Seatrial is one too, and so is code with no file, which has a name such as `<frozen os>`."""
    return file.startswith(_LIBRARIES) or "site-packages" in file
