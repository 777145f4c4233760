"""Makes the Intel PT packets of a run, by the SDM's rules: with return compression, and with TSC as the only time."""
import collections
from collections.abc import Iterable

from execution import Kind, Step, kind_of

TIP_PGD, TIP, TIP_PGE, FUP, TSC = 0x01, 0x0D, 0x11, 0x1D, 0x19
PSB, PSBEND, MODE_64_BIT = b"\x02\x82" * 8, b"\x02\x23", b"\x99\x01"
PSB_PERIOD = 2048  # bytes
TSC_PERIOD = 40  # instructions; hardware would send MTC packets instead


class PtEncoder:
    def __init__(self, clock_offset: int) -> None:
        self.packets = bytearray()
        self.now = 0
        self._clock_offset = clock_offset
        self._outcomes: list[bool] = []
        self._returns: collections.deque[int] = collections.deque(maxlen=64)
        self._last_ip = 0
        self._next_psb = 0
        self._untimed_steps = 0

    def encode(self, steps: Iterable[Step]) -> None:
        ip = 0
        for step in steps:
            self.now = step.entry.host_tsc + self._clock_offset
            if not self.packets:
                self._synchronize(None)
                self.packets += MODE_64_BIT
                self._ip(TIP_PGE, step.entry.address)
            self._untimed_steps += 1
            if step.retired:
                self._retire(step)
            if step.handler:
                self._time_if_due()
                self._ip(FUP, step.destination)
                self._ip(TIP, step.handler)
            ip = step.handler or step.destination
            if len(self.packets) >= self._next_psb:
                self._synchronize(ip)
        self._ip(FUP, ip)
        self.packets.append(TIP_PGD)

    def _retire(self, step: Step) -> None:
        kind, following = kind_of(step.entry.code), step.entry.address + len(step.entry.code)
        if kind == Kind.CONDITIONAL:
            self._outcome(step.destination != following)
        elif kind == Kind.RETURN and self._returns and self._returns.pop() == step.destination:
            self._outcome(True)
        elif kind in (Kind.RETURN, Kind.INDIRECT, Kind.INDIRECT_CALL):
            self._time_if_due()
            self._ip(TIP, step.destination)
        if kind == Kind.INDIRECT_CALL or (kind == Kind.CALL and step.destination != following):
            self._returns.append(following)

    def _outcome(self, taken: bool) -> None:
        self._outcomes.append(taken)
        if len(self._outcomes) == 6:
            self._flush_outcomes()

    def _flush_outcomes(self) -> None:
        if self._outcomes:
            bits = 1
            for taken in self._outcomes:
                bits = bits << 1 | taken
            self.packets.append(bits << 1)
            self._outcomes.clear()

    def _ip(self, packet: int, address: int) -> None:
        self._flush_outcomes()
        changed = address ^ self._last_ip
        form, size = (1, 2) if changed >> 16 == 0 else (2, 4) if changed >> 32 == 0 else (3, 6)
        self.packets += bytes([form << 5 | packet]) + address.to_bytes(8, "little")[:size]
        self._last_ip = address

    def _time(self) -> None:
        self._flush_outcomes()
        self.packets += bytes([TSC]) + self.now.to_bytes(7, "little")
        self._untimed_steps = 0

    def _time_if_due(self) -> None:
        if self._untimed_steps >= TSC_PERIOD:
            self._time()

    def _synchronize(self, ip: int | None) -> None:
        self._flush_outcomes()
        self.packets += PSB
        self._returns.clear()
        self._last_ip = 0
        self._time()
        self.packets += MODE_64_BIT
        if ip is not None:
            self._ip(FUP, ip)
        self.packets += PSBEND
        self._next_psb = len(self.packets) + PSB_PERIOD
