"""``conda-solver-tests schema``: the JSON Schema of a suite, generated from the models."""

import argparse
import json

import msgspec

from ..models import TestModule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Save it, and start a suite with "# yaml-language-server: $schema=FILE".'


def run(args: argparse.Namespace) -> int:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps({**dialect, **msgspec.json.schema(TestModule)}, indent=2))
    return 0
