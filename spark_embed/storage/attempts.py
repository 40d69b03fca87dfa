"""A run's folders. Repeats of one command share checkpoints, but never write to the same file.

DIR.spark-embed-run-KEY/
    owner                       the newest attempt; any other stops at its next checkpoint
    journal/NUMBER-ATTEMPT.json one checkpoint
    ATTEMPT/scratch/, result/
"""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spark_embed.errors import InputError, ResourceError, explained_full_disk
from spark_embed.progress import log
from spark_embed.storage import manifest, swap
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.places import LocalPlace, Place

_RUN = ".spark-embed-run-"


def resolved(place: Place) -> Place:
    return LocalPlace(os.path.realpath(place.local)) if place.local else place


def prepare(output: Place) -> Place:
    """The folder that a run would replace, with an earlier run's swap completed."""
    output = resolved(output)  # Replace what a link points to, not the link.
    if output.local and (os.path.ismount(output.local) or output.local == os.getcwd()):
        raise InputError(f"{output} cannot be renamed. Give --output a folder inside it.")
    swap.complete(output)
    return output


def forget(output: Place, key: str) -> None:
    """Delete a run's folder; the journal first, so that none outlives its tables."""
    (output.suffixed(_RUN + key) / "journal").delete()
    output.suffixed(_RUN + key).delete()


def repeated(output: Place, key: str, **same: Any) -> Manifest | None:
    """The finished result, if its manifest has these entries. A killed run's folder then goes."""
    if (done := swap.finished(output)) and all(done.get(name) == same[name] for name in same):
        log.warning("%s holds this result already.", output)
        forget(output, key)
        return done
    return None


class Attempt:
    def __init__(self, output: Place, overwrite: bool, key: str):
        self._output, self._overwrite, self._key = output, overwrite, key
        self._id, self.run = uuid.uuid4().hex[:12], output.suffixed(_RUN + key)
        self.scratch, self.result = (self.run / self._id / name for name in ("scratch", "result"))
        self.holds_result = False
        # The latest checkpoint of each name, oldest first.
        self.checkpoints: dict[str, Any] = {}
        self._files: dict[str, Place] = {}
        self._number = 0

    def take_over(self) -> None:
        """Become the owner, and only then read: an earlier one deletes nothing that we see."""
        try:
            (self.run / "owner").write(self._id.encode())
            self.result.make_folder()
            self.scratch.make_folder()
        except OSError as error:
            raise InputError(
                f"Cannot write beside {self._output}: {error.strerror}. Choose another --output."
            ) from None
        journal = self.run / "journal"
        files = [entry.path for entry in journal.entries()] if journal.exists() else []
        for file in sorted((f for f in files if f.name.endswith(".json")), key=str):
            self._number = int(file.name.partition("-")[0])
            name, state = json.loads(file.read())
            self._note(name, state, file)

    def _note(self, name: str, state: Any, file: Place) -> None:
        self.checkpoints.pop(name, None)
        self.checkpoints[name], older, self._files[name] = state, self._files.get(name), file
        if older:
            older.delete()

    def restart(self) -> None:
        forget(self._output, self._key)
        self.checkpoints, self._files = {}, {}
        self.take_over()

    def is_owner(self) -> bool:
        return (self.run / "owner").exists() and (self.run / "owner").read() == self._id.encode()

    def check_owner(self) -> None:
        if not self.is_owner():
            raise InputError(
                f"A later start of the same command has taken over {self._output}. Wait for it."
            )

    def checkpoint(self, name: str, state: Any) -> None:
        """Once this returns, what only earlier checkpoints needed may be deleted."""
        self.check_owner()
        self._number += 1
        file = self.run / "journal" / f"{self._number:08}-{self._id}.json"
        file.write(json.dumps([name, state]).encode())
        self.check_owner()
        self._note(name, state, file)

    def commit(self, entries: Manifest) -> Manifest:
        self.check_owner()
        data = manifest.dumps(entries)
        (self.result / manifest.FILE).write(data)
        self.holds_result = True
        try:
            swap.put(self.result, self._output, self._overwrite, self._key)
        except InputError as error:
            raise InputError(f"{error} This run's result is kept in {self.result}.") from None
        forget(self._output, self._key)
        for entry in self._output.parent.entries() if self._output.local else ():
            if entry.path.name.startswith(self._output.name + _RUN):
                log.warning("%s is of another command. Delete it if that has ended.", entry.path)
        return json.loads(data)

    def give_up(self, resumable: bool) -> None:
        if not self.is_owner():
            if not (self.run / "owner").exists():  # The later attempt has finished.
                self.run.delete()
        elif resumable:
            log.warning("The same command will resume from the checkpoints in %s.", self.run)
        elif not self.holds_result:
            forget(self._output, self._key)


@contextmanager
def attempt(output: Place, overwrite: bool, key: str | None = None) -> Iterator[Attempt]:
    """Without a key, no later attempt can resume this one."""
    current = Attempt(output, overwrite, key or uuid.uuid4().hex[:12])
    swap.check_replaceable(output, overwrite, key or "")
    current.take_over()
    is_first = not current.checkpoints
    try:
        with explained_full_disk(str(output)):
            yield current
    except BaseException as error:
        taken_over = not current.is_owner()
        # Bad input would fail again in the same way. But input that once went well is not bad.
        hopeless = is_first and isinstance(error, InputError) and type(error) is not ResourceError
        current.give_up(resumable=key is not None and not hopeless)
        if taken_over and isinstance(error, Exception):
            current.check_owner()  # The cause, whatever the symptom was.
        raise
