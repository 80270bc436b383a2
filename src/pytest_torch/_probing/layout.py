"""What a check receives: a model that can be run, and what each axis of its inputs means."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_torch._errors import NotApplicable
from pytest_torch._probing.batches import Batch, find_batch
from pytest_torch._probing.masks import Masks, read_masks
from pytest_torch._probing.streams import Stream, own_streams, state_outputs
from pytest_torch._probing.time_axes import TimeAxis, timelines
from pytest_torch._running.harness import Harness

LAYOUT_OPTIONS = ("batch_axis", "padding_mask", "time_axis", "state", "unbatch")


class Layout:
    """Each part is what the user stated, or else is found by running the model when first read."""

    def __init__(self, subject: Harness) -> None:
        self._subject = subject = subject.origin or subject
        self.guesses: dict[str, str] = subject.facts.setdefault(Layout, {})
        """What has been read and was not stated, by the option that would state it."""

    def _note(self, option: str, found: Sequence[object]) -> None:
        if found and self._subject.options.layout.get(option) is None:
            self.guesses[option] = ", ".join(map(str, found))

    @property
    def batch(self) -> Batch:
        """Raises `NotChecked` if the inputs seem to be no batch."""
        batch = find_batch(self._subject)
        if not self._subject.options.layout.get("unbatch"):
            self._note("batch_axis", [f"the batch is {batch}"])
        return batch

    @property
    def masks(self) -> Masks:
        self._note("padding_mask", read_masks(self._subject).likeliest)
        return read_masks(self._subject)

    @property
    def timelines(self) -> list[TimeAxis]:
        """Each axis that could be time, with the outputs that follow it and are not state."""
        self._note("time_axis", found := timelines(self._subject))
        state = state_outputs(self._subject) if found else set()
        return [
            replace(each, outputs={p: axes for p, axes in each.outputs.items() if p not in state})
            for each in found
        ]

    @property
    def time(self) -> TimeAxis:
        if not (found := self.timelines):
            raise NotApplicable("no output has an entry for each step of an input")
        return found[0]

    @property
    def streams(self) -> list[Stream]:
        """The ways in which `forward` takes an output back as state."""
        if found := own_streams(self._subject):
            self._note("time_axis", [found[0].time])
            self._note("state", [f"{found[0].name} takes the state"])
        return found


class Subject(Harness):
    """What a check receives: a `model`, its example `inputs`, their `device` and `layout`."""

    @property
    def layout(self) -> Layout:
        return Layout(self)
