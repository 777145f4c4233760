"""A simulated Cortex-M3 behind a JTAG debug port (ADIv5), for OpenOCD's remote_bitbang adapter.

The core runs no code. It is told what to be doing at each moment, and keeps count of what its DWT_PCSR has shown.
"""
import contextlib
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

NO_ADDRESS = 0xFFFFFFFF
IDCODE = 0x4BA00477


class Moment(NamedTuple):
    pc: int
    asleep: bool = False


class BusFault(Exception):
    pass


class Core:
    """A moment lasts from one read of DWT_PCSR to the next. If `restless`, it is over before DHCSR can be read."""

    CPUID, DHCSR, DEMCR, PCSR = 0xE000ED00, 0xE000EDF0, 0xE000EDFC, 0xE000101C
    C_HALT, S_REGRDY, S_HALT, S_SLEEP, S_RETIRE_ST, TRCENA = 1 << 1, 1 << 16, 1 << 17, 1 << 18, 1 << 24, 1 << 24

    def __init__(self, moments: Iterator[Moment], flash: dict[int, int], restless: bool = False) -> None:
        self.moments, self.restless = moments, restless
        self.words = {**flash, self.CPUID: 0x412FC231, self.DHCSR: 0, self.DEMCR: 0}
        self.now = Moment(0)
        self.retired = True
        self.powered = True
        self.shown: Counter[Moment] = Counter()
        self.shown_halted = 0
        self.faults: Counter[int] = Counter()
        self.writes = 0

    def advance(self) -> None:
        before, self.now = self.now, next(self.moments)
        self.retired |= self.restless or before != self.now or not self.now.asleep

    def read(self, address: int) -> int:
        if not self.powered or (address not in self.words and address < 0xE0000000):
            self.faults[address] += 1
            raise BusFault
        halted = self.words[self.DHCSR] & self.C_HALT
        if address == self.PCSR and halted:
            self.shown_halted += 1
            return NO_ADDRESS
        if address == self.PCSR:
            self.advance()
            self.shown[self.now] += 1
            return self.now.pc if self.words[self.DEMCR] & self.TRCENA else NO_ADDRESS
        if address == self.DHCSR:
            if self.restless:
                self.advance()
            state = self.S_HALT if halted else self.S_SLEEP * self.now.asleep | self.S_RETIRE_ST * self.retired
            self.retired = not self.now.asleep
            return self.words[address] & 0xF | self.S_REGRDY | state
        return self.words.get(address, 0)

    def write(self, address: int, value: int) -> None:
        self.writes += 1
        if address == self.DEMCR or (address == self.DHCSR and value >> 16 == 0xA05F):
            self.words[address] = value


class DebugPort:
    """The registers of a JTAG-DP and of its one AHB-AP."""

    CTRL_STAT, SELECT, STICKYERR, POWER_REQUESTS = 0x4, 0x8, 1 << 5, 0x50000000
    CSW, TAR, DRW, BANKED, IDR = 0x00, 0x04, 0x0C, range(0x10, 0x20), 0xFC

    def __init__(self, core: Core) -> None:
        self.core = core
        self.control = self.select = self.csw = self.tar = self.sticky = 0

    def access_port(self, register: int, value: int | None) -> int:
        """Reads if `value` is None."""
        if register == self.SELECT and value is not None:
            self.select = value
        elif register == self.CTRL_STAT and value is not None:
            self.control = value & (self.POWER_REQUESTS | 1)
            self.sticky &= ~value
        elif register == self.CTRL_STAT:
            return self.control | (self.control & self.POWER_REQUESTS) << 1 | self.sticky
        return 0

    def access_memory_port(self, register: int, value: int | None) -> int:
        register |= self.select & 0xF0
        if self.select >> 24 or self.sticky:
            return 0
        if register == self.DRW:
            address = self.tar
            self.tar += 1 << (self.csw & 7) if self.csw & 0x10 else 0
            return self.access_bus(address & ~3, value)
        if register in self.BANKED:
            return self.access_bus(self.tar & ~0xF | register & 0xC, value)
        if register == self.CSW and value is not None:
            self.csw = value & ~0x20  # it has no packed transfers
        if register == self.TAR and value is not None:
            self.tar = value
        return {self.CSW: self.csw | 0x40, self.TAR: self.tar, self.IDR: 0x24770011}.get(register, 0)

    def access_bus(self, address: int, value: int | None) -> int:
        try:
            if value is None:
                return self.core.read(address)
            self.core.write(address, value)
        except BusFault:
            self.sticky = self.STICKYERR
        return 0


# The states of a TAP, and for each the next one when TMS is 0 and when it is 1.
RESET, IDLE, SELECT_DR, CAPTURE_DR, SHIFT_DR, EXIT1_DR, PAUSE_DR, EXIT2_DR, UPDATE_DR = range(9)
SELECT_IR, CAPTURE_IR, SHIFT_IR, EXIT1_IR, PAUSE_IR, EXIT2_IR, UPDATE_IR = range(9, 16)
NEXT_STATE = [(IDLE, RESET), (IDLE, SELECT_DR),
              (CAPTURE_DR, SELECT_IR), (SHIFT_DR, EXIT1_DR), (SHIFT_DR, EXIT1_DR), (PAUSE_DR, UPDATE_DR),
              (PAUSE_DR, EXIT2_DR), (SHIFT_DR, UPDATE_DR), (IDLE, SELECT_DR),
              (CAPTURE_IR, RESET), (SHIFT_IR, EXIT1_IR), (SHIFT_IR, EXIT1_IR), (PAUSE_IR, UPDATE_IR),
              (PAUSE_IR, EXIT2_IR), (SHIFT_IR, UPDATE_IR), (IDLE, SELECT_DR)]


class Tap:
    DPACC, APACC, READ_IDCODE, ACK_OK = 0xA, 0xB, 0xE, 0b010

    def __init__(self, port: DebugPort) -> None:
        self.accesses = {self.DPACC: port.access_port, self.APACC: port.access_memory_port}
        self.state, self.instruction = RESET, self.READ_IDCODE
        self.bits, self.length = 0, 1
        self.result = 0  # of an access; the next scan shifts it out

    def clock(self, tms: int, tdi: int) -> None:
        if self.state in (SHIFT_DR, SHIFT_IR):
            self.bits = self.bits >> 1 | tdi << self.length - 1
        self.state = NEXT_STATE[self.state][tms]
        if self.state == RESET:
            self.instruction = self.READ_IDCODE
        elif self.state == CAPTURE_IR:
            self.bits, self.length = 1, 4
        elif self.state == UPDATE_IR:
            self.instruction = self.bits
        elif self.state == CAPTURE_DR and self.instruction in self.accesses:
            self.bits, self.length = self.result << 3 | self.ACK_OK, 35
        elif self.state == CAPTURE_DR:
            self.bits, self.length = (IDCODE, 32) if self.instruction == self.READ_IDCODE else (0, 1)
        elif self.state == UPDATE_DR and self.instruction in self.accesses:
            is_read, register, value = self.bits & 1, self.bits << 1 & 0xC, self.bits >> 3
            self.result = self.accesses[self.instruction](register, None if is_read else value)


def serve_bitbang(core: Core) -> int:
    """Serves one OpenOCD from a thread, and returns the port on loopback."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve() -> None:
        with listener:
            connection = listener.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tap, tck = Tap(DebugPort(core)), 0
        with connection, contextlib.suppress(ConnectionError):
            while requests := connection.recv(65536):
                levels = bytearray()
                for request in requests:  # "0" to "7" set TCK, TMS and TDI; "R" reads TDO
                    if request >> 3 == ord("0") >> 3:
                        if request & 4 > tck:
                            tap.clock(request >> 1 & 1, request & 1)
                        tck = request & 4
                    elif request == ord("R"):
                        levels.append(ord("0") | tap.bits & 1)
                connection.sendall(levels)

    port: int = listener.getsockname()[1]
    threading.Thread(target=serve, daemon=True).start()
    return port
