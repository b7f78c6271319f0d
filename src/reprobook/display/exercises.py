"""Self-checks that report on an exercise without stopping the notebook."""

from collections.abc import Callable
from typing import Any

__all__ = ["self_check"]


def self_check(check: Callable[[Any], object], attempt: Any, *, strict: bool = False) -> None:
    """Call ``check(attempt)`` and print how it went. With ``strict``, a failure is raised."""
    try:
        check(attempt)
    except Exception as error:
        if strict:
            raise
        if isinstance(error, NotImplementedError):
            print("Not attempted yet: fill in the function above and run both cells again.")
        elif isinstance(error, AssertionError):
            print(f"Not yet: {str(error) or 'the result is not the expected one'}")
        else:
            print(f"Not yet: your function raised {type(error).__name__}: {error}")
    else:
        print("Passed.")
