"""Records that cannot be used: they are listed and skipped, or counted for one error."""

from dataclasses import dataclass

from qview.data.molecule_files import Place
from qview.errors import QviewError


class UnusableField(ValueError):
    """A record's fault that lies in a column, together with the setting that names the column."""

    def __init__(self, reason: str, setting: str) -> None:
        super().__init__(reason)
        self.setting = setting


@dataclass
class BadRecords:
    skipped: list[tuple[str, str]] | None
    """Where the id and reason of each go. Without a list they are an error."""
    how_to_skip: str
    """What the user writes to have them skipped, for messages."""
    count: int = 0
    first: str = ""
    """The first one's place, id and reason, and the setting to check."""

    def add(self, place: Place, user_id: str | None, error: Exception) -> None:
        reason = " ".join(str(error).split())
        if not self.count:
            named = f", id {user_id!r}" if user_id else ""
            check = f" Check {error.setting}." if isinstance(error, UnusableField) else ""
            self.first = f"{place.text}{named}: {reason}.{check}"
        self.count += 1
        if self.skipped is not None:
            self.skipped.append((user_id or place.default_id, reason))

    def must_stop(self) -> bool:
        return self.count > 0 and self.skipped is None

    def stop_if_any(self) -> None:
        if self.must_stop():
            others = {0: "No other bad record was", 1: "1 other bad record was"}.get(
                self.count - 1, f"{self.count - 1:,} other bad records were"
            )
            raise QviewError(
                f"{self.first} {others} found. Mend the file, or leave bad records out with "
                f"{self.how_to_skip}."
            )
