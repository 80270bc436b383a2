"""Generated cases that grow with one parameter. Each has the id ``FAMILY-SIZE``."""

from collections.abc import Callable, Iterator

from ..models import Package, SolveTestSpec, TestInput, TestOutput, TestSpec

START_UP = "start-up"


def chain(size: int) -> Iterator[Package]:
    """Each package has three versions, and needs the next."""
    yield Package(name="app", version="1", depends=["p0"])
    for index in range(size):
        depends = [f"p{index + 1}"] if index + 1 < size else None
        yield from (Package(name=f"p{index}", version=v, depends=depends) for v in "123")


def variants(size: int) -> Iterator[Package]:
    """A library has a build for each version of a runtime, and a plugin takes only the oldest."""
    yield Package(name="app", version="1", depends=["lib", "plugin"])
    yield Package(name="plugin", version="1", depends=["runtime <2"])
    for number in range(1, size + 1):
        yield Package(name="runtime", version=str(number))
        yield Package(name="lib", version="1", build=f"r{number}", depends=[f"runtime {number}.*"])


def backtracking(size: int) -> Iterator[Package]:
    """Of all versions of the first of 20 layers, only the oldest gets past the last one."""
    yield Package(name="app", version="1", depends=["p0", "base 1.*"])
    yield from (Package(name="base", version=v) for v in "12")
    for layer in range(20):
        for number in range(1, size + 1):
            need = f"p{layer + 1} >={number}" if layer < 19 else f"base {min(number, 2)}.*"
            yield Package(name=f"p{layer}", version=str(number), depends=[need])


FAMILIES: dict[Callable[[int], Iterator[Package]], tuple[int, ...]] = {
    chain: (100, 300, 900),
    variants: (200, 600, 1800),
    backtracking: (20, 60, 180),
}


def growing_cases() -> Iterator[TestSpec]:
    for family, sizes in FAMILIES.items():
        for size in sizes:
            yield _case(f"{family.__name__}-{size}", list(family(size)), tags="growth")


def start_up_case() -> TestSpec:
    """With nothing to solve, what is left is the cost of asking."""
    return _case(START_UP, [Package(name="app", version="1")])


def _case(name: str, packages: list[Package], tags: str | None = None) -> TestSpec:
    given = TestInput(packages=packages, specs_to_add="app")
    return SolveTestSpec(name=name, id=name, tags=tags, input=given, output=TestOutput())
