"""A backend for --conda-solver-command. It hands each question to py-rattler.

To test your own solver, port this file to its language and replace the function ``solve``.
"""

import asyncio
import json
import sys

import rattler
from rattler.exceptions import SolverError

# Claim only what solve() really passes on. Every case that needs more is skipped.
CAPABILITIES = [
    *("pins", "python-without-pip", "link-order"),
    *("strict-priority", "flexible-priority", "disabled-priority"),
    *("system-versions", "windows-version", "archspec", "cuda-arch", "any-virtual-packages"),
    *("when-dependency", "when-request", "extras", "flags", "repodata-v3", "base-url"),
]
CLIENT = rattler.Client()


def solve(question):
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(each["name"]), rattler.Version(each["version"]), each["build"]
        )
        for each in question["virtual_packages"]
    ]
    solving = rattler.solve(
        [channel["url"] for channel in question["channels"]],
        [rattler.MatchSpec(text) for text in question["add"]],
        gateway=rattler.Gateway(question["cache"], client=CLIENT),
        platforms=question["subdirs"],
        virtual_packages=virtual,
        constraints=[rattler.MatchSpec(text) for text in question["pins"]],
        channel_priority=rattler.ChannelPriority[question["channel_priority"].title()],
    )
    records = {record.name: record for record in asyncio.run(solving)}
    in_order = rattler.PackageRecord.sort_topologically(list(records.values()))
    return [records[record.name] for record in in_order]


def describe(record):
    return {
        "channel": record.channel,
        "subdir": record.subdir,
        "name": record.name.normalized,
        "version": str(record.version),
        "build": record.build,
        "fn": record.file_name,
        "url": record.url,
    }


def answer(question):
    try:
        return {"result": "solution", "records": [describe(each) for each in solve(question)]}
    except SolverError as error:
        return {"result": "refusal", "message": str(error)}
    except Exception as error:
        return {"result": "failure", "message": repr(error)}


def say(message):
    print(json.dumps(message), flush=True)


say({"protocol": 1, "version": rattler.__version__, "capabilities": CAPABILITIES})
for line in sys.stdin.buffer:
    question = json.loads(line)
    say({"id": question["id"], **answer(question)})
