"""The one error that users are meant to read."""


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""


def diverged(sign: str) -> InputError:
    return InputError(f"Training diverged: {sign}. Lower --learning-rate.")


def no_pairs() -> InputError:
    return InputError(
        "There is nothing to train on or count: no line has two known words left. "
        "Put a whole sentence or document on each line, lower --min-count, or set --sample 0."
    )
