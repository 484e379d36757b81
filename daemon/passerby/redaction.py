"""Keeps the credentials in a URL out of everything that is shown."""

import re

# Greedy up to the last @, since people type @ and / in passwords unescaped.
_CREDENTIALS = re.compile(r"(?<=://)\S*@")
# Cameras also take them in the query, or as user=...&password=... in the path.
_QUERY = re.compile(r"(://[^\s?]*)\?\S*")
_KEYED = re.compile(r"(pass(?:word|wd)?|pwd|token|secret)=[^\s&]*", re.IGNORECASE)


def redact(text: str) -> str:
    return _KEYED.sub(r"\1=***", _QUERY.sub(r"\1?***", _CREDENTIALS.sub("***@", text)))


def redact_url(url: str) -> str:
    """For a whole URL, in whose password even a space may stand."""
    return redact(url.replace(" ", "%20")) if "://" in url else url
