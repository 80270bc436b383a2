"""Refuse two different pieces of code, or sets of inputs, for one snapshot file."""

from .._store.ledger import Ledger
from .._store.metadata import Metadata
from ..errors import SnapshotClashError
from .recipe import Recipe
from .request import Request
from .source import Source, Sources

__tracebackhide__ = True


def claim(ledger: Ledger, request: Request, source: Source, recipe: Recipe) -> None:
    fingerprint = f"{request.kind} {recipe.code} {recipe.inputs} {recipe.setup}"
    who = f"{request.nodeid} ({source.origin} at {source.path}:{source.line})"
    first = ledger.settle(f"claim {request.path}", [fingerprint, who])
    if first[0] != fingerprint:
        raise _clash(request, first[1], who)


def refuse_if_owned_elsewhere(
    sources: Sources, request: Request, metadata: Metadata, recipe: Recipe
) -> None:
    """Catch a clash with a test file of the same stem, though it is not part of this run."""
    owner = metadata.owner(request.path)
    is_namesake = owner.stem == request.test_path.stem and owner.is_file()
    if not is_namesake or owner.samefile(request.test_path):
        return
    their_hash = metadata.code_sha256
    if metadata.origin == "chunk":
        if not (theirs := sources.chunk(owner, metadata.name)):
            return
        their_hash = theirs.digest()
    if (their_hash, metadata.inputs_sha256) != (recipe.code, recipe.inputs):
        them = f"{owner} (which recorded it; if it has no more use for it, delete the snapshot)"
        raise _clash(request, them, request.nodeid)


def _clash(request: Request, first: str, second: str) -> SnapshotClashError:
    return SnapshotClashError(
        f"Snapshot clash: {request.path} cannot serve different code, inputs or set-up for both\n"
        f"  {first}\n  {second}\n"
        "Give each its own name, or leave out name= to have each named after its test. Test files "
        "with one stem share a folder under r_snapshot_dir, so there you can also rename a file."
    )
