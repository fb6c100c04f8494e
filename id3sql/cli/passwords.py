"""Keeping the passwords that the user gave out of messages, which may repeat any argument."""

import os
import re
import sys

# Each is for one whole argument, so a password can hold any character.
_SECRETS = (
    re.compile(r"(?<=://)([^:/]*:).+(@)", re.DOTALL),
    re.compile(r"(?<=[?&])(\w*(?:password|passwd|token|secret)=)[^&]+()", re.IGNORECASE),
)


def without_passwords(message: str) -> str:
    """A password is masked only beside its user or its option, so other words stay as they are."""
    given = [*sys.argv[1:], os.environ.get("ID3SQL_DB", ""), os.environ.get("ID3SQL_STORE", "")]
    found = [each for text in given for secret in _SECRETS for each in secret.finditer(text)]
    for each in sorted(found, key=lambda each: -len(each[0])):
        mask = f"{each[1]}***{each[2]}".replace("\\", r"\\")
        message = re.sub("".join(map(_spellings, each[0])), mask, message)
    return message


def _spellings(letter: str) -> str:
    """A pattern for the letter as it is, or as a message may have escaped it."""
    if letter.isprintable() and letter not in "'\"\\":
        return re.escape(letter)
    return rf"(?:\\(?:x\w{{2}}|u\w{{4}}|U\w{{8}}|.)|{re.escape(letter)})"
