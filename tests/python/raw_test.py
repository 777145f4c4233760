import gc
import weakref

import numpy
import pytest

import ptdecode

# A PSB+ at 0x1000 in 64-bit mode, two taken branches and one that is not, and the end of tracing.
TRACE = bytes.fromhex("0282" * 8 + "9901" + "5d00100000" + "0223" + "1c" + "01")


class Target:
    def __init__(self):
        self.code = bytearray.fromhex("90 75fd 0f05")  # 1000: nop; jne 1000; syscall
        self.decoder = ptdecode.RawDecoder(read_memory=self.read)

    def read(self, address, size):
        return self.code[address - 0x1000:][:size] if address >= 0x1000 else b""


def test_edges_bitmap_and_flow():
    decoder = Target().decoder
    edges, outcome = decoder.edges(TRACE)
    assert edges == [(0x1001, 0x1000, 2), (0x1001, 0x1003, 1), (0x1003, 0, 1)]
    assert outcome == (7, [])
    for bitmap in bytearray(1 << 16), numpy.zeros(1 << 16, "u1"):
        assert decoder.bitmap(memoryview(TRACE), bitmap) == outcome
        assert sorted(byte for byte in bytes(bitmap) if byte) == [1, 1, 2]
    runs = []
    assert decoder.flow(TRACE, runs.append) == outcome
    assert [(block.address, block.taken) for run in runs for block in run.blocks] == [
        (0x1000, True), (0x1000, True), (0x1000, False), (0x1003, True)]


def test_changed_and_missing_code():
    target = Target()
    target.decoder.edges(TRACE)
    del target.code[3:]
    target.decoder.invalidate(0x1003, 2)
    (gap,) = target.decoder.edges(TRACE)[1].gaps
    assert (gap.cause, gap.address) == (ptdecode.GapCause.NO_CODE, 0x1003)


def test_failures():
    decoder = Target().decoder
    with pytest.raises(BufferError):
        decoder.bitmap(TRACE, b"read only")
    with pytest.raises(TypeError):
        decoder.edges("text")
    with pytest.raises(RuntimeError, match="in use"):
        decoder.flow(TRACE, lambda run: decoder.edges(TRACE))
    with pytest.raises(ZeroDivisionError):
        ptdecode.RawDecoder(read_memory=lambda address, size: 1 / 0).edges(TRACE)
    with pytest.raises(ptdecode.BadInput, match="/no/such/file"):
        ptdecode.RawDecoder(mappings=[ptdecode.RawMapping("/no/such/file", 0x1000, 0x1000)])
    with pytest.raises(ptdecode.BadOption):
        ptdecode.RawDecoder(ptdecode.RawEtm(config=0, idr0=0, idr1=0, trace_id=0x110))


def test_coresight():
    code = bytes.fromhex("1f2003d5 e1ffff54")  # 0: nop; b.ne 0
    unit = ptdecode.RawEtm(config=1, idr0=0x28000EA1, idr1=0x4100F403, idr2=0x488)
    decoder = ptdecode.RawDecoder(unit, read_memory=lambda address, size: code[(address - 0x10000) % 2**64:][:size])
    edges, outcome = decoder.edges(bytes.fromhex("00" * 11 + "80 0100 04 85 0000010000000000 30 f7f6"))
    assert (edges, outcome) == ([(0x10004, 0x10000, 1), (0x10004, 0x10008, 1)], (4, []))


def test_a_decoder_and_the_owner_of_its_reader_are_collected():
    target = weakref.ref(Target())
    gc.collect()
    assert target() is None
