"""Timing two pieces of work that take turns at every forward pass, so that both meet the same machine.

They share one thread, as coroutines. A second thread would bring a second team of OpenMP workers, which slows the model
and so shrinks the guard's share.
"""

import copy
from contextlib import ExitStack
from itertools import chain
from time import perf_counter

import numpy as np
from greenlet import getcurrent, greenlet
from scipy.stats import t as student

# With fewer pairs than this, their totals say too little about the noise, and the turns stand in.
ENOUGH_PAIRS = 5


def twin_of(model):
    """A model with the same weights in the same memory, which the guard's hooks do not slow."""
    return copy.deepcopy(model, {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())})


class Lockstep:
    """One pair. `plain` drives `twin` through `passes` passes, from inside the guarded side's passes over `model`.

    The side that goes first in a turn pays for what both then use, such as a kernel for a new shape, so the lead
    changes at every turn. `by_block` makes a turn of each block of the first pass, for a long prompt.
    """

    def __init__(self, model, twin, plain, passes, *, plain_leads, by_block):
        self._model, self._twin, self._plain, self._passes = model, twin, plain, passes
        self._plain_leads = plain_leads
        self._blocks = [list(each.get_decoder().layers) if by_block else [] for each in (model, twin)]
        self._turns = passes + len(self._blocks[0])
        self._guarded_seconds, self._plain_seconds = [], []
        self._coroutine = None
        self._clock = 0.0
        """When the guarded side's turn would have begun, had the plain side taken no time."""

    def run(self, guarded):
        """What `guarded` returns, and the seconds [turns, (plain, guarded)]."""
        with ExitStack() as hooks:
            self._once(hooks, self._model.register_forward_pre_hook, lambda: self._catch_up(self._plain_leads))
            for blocks, end_turn in zip(self._blocks, (self._end_guarded_turn, self._end_plain_turn), strict=True):
                for block in blocks:
                    self._once(hooks, block.register_forward_hook, end_turn)
            hooks.enter_context(self._model.register_forward_hook(lambda *_: self._end_guarded_turn()))
            hooks.enter_context(self._twin.register_forward_hook(lambda *_: self._end_plain_turn()))
            self._clock = perf_counter()
            returned = guarded()
            self._guarded_seconds[-1] += perf_counter() - self._clock
        if not (self._coroutine.dead and len(self._guarded_seconds) == len(self._plain_seconds) == self._turns):
            raise RuntimeError(f"The two sides did not both make {self._passes} passes.")
        return returned, np.array([self._plain_seconds, self._guarded_seconds]).T

    @staticmethod
    def _once(hooks, register, action):
        def hook(*_):
            handle.remove()
            action()

        handle = hooks.enter_context(register(hook))

    def _end_guarded_turn(self):
        now = perf_counter()
        self._guarded_seconds.append(now - self._clock)
        self._clock, done = now, len(self._guarded_seconds)
        self._catch_up(min(self._turns, done + (done + self._plain_leads) % 2))

    def _catch_up(self, turns):
        # It is made here because a stream and a server run the model in a thread of their choice.
        if self._coroutine is None:
            self._coroutine = greenlet(self._plain)
        while len(self._plain_seconds) < turns and not self._coroutine.dead:
            started = perf_counter()
            self._coroutine.switch()
            self._plain_seconds.append(perf_counter() - started)
            self._clock += self._plain_seconds[-1]

    def _end_plain_turn(self):
        """The last turn runs on to the end of the work."""
        if len(self._plain_seconds) < self._turns - 1:
            getcurrent().parent.switch()


def overhead(pairs):
    """All guarded time over all plain time, less one; its 95% margin; and whether that is over pairs or turns."""
    seconds, by_pair = np.stack(pairs), len(pairs) >= ENOUGH_PAIRS
    plain, guarded = np.moveaxis(seconds.sum(1, keepdims=True) if by_pair else seconds, -1, 0)  # [pairs, turns]
    ratio = float(guarded.sum() / plain.sum())
    residuals = guarded - ratio * plain
    # The guard works more in some turns than in others, and only a second pair can tell that from noise.
    usual = residuals.mean(0) if len(pairs) > 1 else np.zeros(1)
    if not (freedom := residuals.size - usual.size):
        return ratio - 1, None, "turns"
    error = (np.square(residuals - usual).sum() / freedom * residuals.size) ** 0.5 / plain.sum()
    return ratio - 1, float(student.ppf(0.975, freedom) * error), "pairs" if by_pair else "turns"
