"""The one error that users are meant to read."""


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""


def diverged(sign: str) -> InputError:
    return InputError(f"Training diverged: {sign}. Lower --learning-rate.")
