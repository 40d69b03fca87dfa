"""Small text files that users write by hand or save from other programs."""

from pathlib import Path

from spark_embed.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
