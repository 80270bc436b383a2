"""What a bundled case must say about its source, and whether the link to that source holds."""

import ast
import re
from urllib.error import URLError
from urllib.request import urlopen

GITHUB = "https://github.com"
_REPOSITORY = rf"{re.escape(GITHUB)}/(?P<repository>[\w.-]+/[\w.-]+)"
REPORT = re.compile(rf"{_REPOSITORY}/(issues|pull)/\d+")
LINES = re.compile(
    rf"{_REPOSITORY}/blob/(?P<commit>[0-9a-f]{{40}})/(?P<path>[^?#]+)"
    r"(\?plain=1)?#L(?P<first>\d+)-L(?P<last>\d+)"
)


def flaw_in(source):
    """Say how a provenance is incomplete or contradicts itself, or return None."""
    if source is None:
        return "it has no provenance"
    if source.observed:
        return "its expectation is a solver's own answer; derive it from the metadata"
    if source.node_id is None and source.commit is None:
        if source.url is None:
            found = source.origin and source.backend
            return None if found else "it needs a url, or an origin and the backend at fault"
        return None if REPORT.fullmatch(source.url) else "a url alone must be that of a report"
    if not (link := LINES.fullmatch(source.url or "")):
        return "the url must name a full commit, a file and a range of lines"
    if link["commit"] != source.commit:
        return f"the url is at commit {link['commit']}, not {source.commit}"
    if link["path"] != (source.node_id or "").partition("::")[0]:
        return f"the url is of {link['path']}, not of {source.node_id}"
    if not 0 < int(link["first"]) <= int(link["last"]):
        return "the range of lines is empty"
    return None


def flaw_behind(source, host=GITHUB):
    """Fetch the link of a flawless provenance, and say how it misses its target."""
    link = LINES.fullmatch(source.url)
    path = source.url.removeprefix(GITHUB)
    if link:
        path = f"/{link['repository']}/raw/{link['commit']}/{link['path']}"
    try:
        with urlopen(host + path, timeout=30) as response:
            text = response.read().decode()
    except URLError as error:
        return f"it cannot be fetched: {error}"
    if not link:
        return None

    start, end = 1, len(text.splitlines())
    names = source.node_id.split("::")[1:]
    node = ast.parse(text) if names else None
    for name in names:
        node = next((child for child in node.body if getattr(child, "name", None) == name), None)
        if node is None:
            return f"the file does not define {name}"
        start, end = min(part.lineno for part in (node, *node.decorator_list)), node.end_lineno
    if int(link["first"]) < start or int(link["last"]) > end:
        return f"{source.node_id} is on lines {start} to {end}"
    return None
