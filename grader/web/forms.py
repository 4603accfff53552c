"""What every form on the site does: it changes only what was edited, and keeps what was typed if it is refused.

Beside a field `x` that shows a stored value, a page sends `was_x`, which is the value that it showed.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.datastructures import FormData

from grader.errors import UsageError

# The site's names for the options that a message from the command line may mention.
_FIELD_NAMES = {
    "--column": "“Column”",
    "--extra-credit": "“Extra credit”",
    "--into": "the file",
    "--no-scale": "“Keep the totals”",
    "--scale": "“Convert the totals”",
}


def tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def in_site_words(message: str) -> str:
    return re.sub(r"--[a-z-]+", lambda option: _FIELD_NAMES.get(option[0], option[0]), message)


def edited_fields(form: FormData, saved: Mapping[str, str]) -> set[str]:
    edited, clashes = set(), []
    for name in (name for name in saved if name in form):
        sent, shown = tidy(str(form[name])), tidy(str(form.get(f"was_{name}", saved[name])))
        if sent not in (shown, saved[name]):
            edited.add(name)
            clashes += [f"“{shown}” to “{saved[name]}”"] * (shown != saved[name])
    if clashes:
        raise UsageError(
            f"Nothing was saved, because somebody changed {' and '.join(clashes)} while you had this page open."
            " Save again to replace that."
        )
    return edited


@dataclass(frozen=True)
class RefusedForm:
    """By default it stands for no form."""

    # The last part of the address that it was sent to.
    name: str = ""
    message: str = ""
    sent: FormData = field(default_factory=FormData)

    def typed(self, form_name: str, field_name: str, saved: object = "") -> object:
        """What a field shows: what was typed into it if its form was refused, and otherwise the stored value."""
        sent = self.sent.get(field_name) if form_name == self.name else None
        return saved if not isinstance(sent, str) or sent == self.sent.get(f"was_{field_name}") else sent

    def ticked(self, form_name: str, field_name: str) -> bool:
        return form_name == self.name and field_name in self.sent
