"""The one error type for faults that a user can mend."""


class TTLLCapError(ValueError):
    """Bad input or settings. The message is one sentence that names the cause; the commands print it alone."""


def first_line(error: BaseException) -> str:
    """A dependency's error, cut down to fit in one sentence of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].strip().rstrip(".") if lines else type(error).__name__
