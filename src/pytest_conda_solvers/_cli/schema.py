"""``conda-solver-tests schema``: the JSON Schema of a suite, generated from the models."""

import argparse
import json

import msgspec

from .._solving.protocol import LINES, VERSION
from ..models import TestModule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Save it, and start a suite with "# yaml-language-server: $schema=FILE".'
    parser.add_argument(
        "--protocol", action="store_true", help="the schema of --conda-solver-command's lines"
    )


def run(args: argparse.Namespace) -> int:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = msgspec.json.schema(TestModule)
    if args.protocol:
        schemas, definitions = msgspec.json.schema_components(LINES)
        schema = {"title": f"Solver protocol {VERSION}", "anyOf": schemas, "$defs": definitions}
    print(json.dumps({**dialect, **schema}, indent=2))
    return 0
