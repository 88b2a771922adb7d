"""A block of records is checked with one CRC, which must agree with a check of each record."""

import io

import numpy as np
import pytest

import judge
from cifar2tfrecord.records import framing


def records_of(data):
    (records,) = framing.split(io.BytesIO(data).read)
    return records


def random_stream(rng, sizes):
    return bytearray(judge.framed([rng.bytes(size) for size in sizes]))


@pytest.mark.parametrize("sizes", [[3114] * 40, [3114, 3115, 0, 1, 3, 70_000, 0], [0, 0]])
def test_intact_records_need_no_check_one_by_one(monkeypatch, sizes):
    records = records_of(random_stream(np.random.default_rng(0), sizes))
    monkeypatch.delattr(framing, "_checksums")
    assert framing.damaged(records) == []
    assert framing.damaged(records.between(len(sizes) - 2, None)) == []


def test_every_bit_of_a_payload_or_its_checksum_is_checked():
    data = random_stream(np.random.default_rng(1), [5, 0, 20])
    clean = records_of(data)
    for record, (start, size) in enumerate(zip(clean.starts, clean.sizes, strict=True)):
        for bit in range(8 * start, 8 * (start + size + framing.FOOTER)):
            changed = data.copy()
            changed[bit // 8] ^= 1 << bit % 8
            assert framing.damaged(records_of(changed)) == [record]


@pytest.mark.parametrize("seed", range(20))
def test_the_same_damage_in_several_records_does_not_cancel(seed):
    rng = np.random.default_rng(seed)
    rows = np.frombuffer(random_stream(rng, [100] * 32), np.uint8).reshape(32, -1)
    chosen = sorted(rng.permutation(32)[: 2 ** rng.integers(1, 6)].tolist())
    rows[chosen, rng.integers(framing.HEADER, rows.shape[1])] ^= 1
    assert framing.damaged(records_of(rows.tobytes())) == chosen


def test_swapped_payloads_are_damage():
    rows = np.frombuffer(random_stream(np.random.default_rng(2), [9] * 5), np.uint8).reshape(5, -1)
    payloads = rows[:, framing.HEADER : -framing.FOOTER]
    payloads[[1, 3]] = payloads[[3, 1]]
    assert framing.damaged(records_of(rows.tobytes())) == [1, 3]


def test_damage_outside_the_chosen_records_is_not_reported():
    data = random_stream(np.random.default_rng(3), [9] * 6)
    data[framing.HEADER] ^= 1
    data[-1] ^= 1
    records = records_of(data)
    spans = (0, 6), (1, 5), (1, 6), (3, 3)
    assert [framing.damaged(records.between(*span)) for span in spans] == [[0, 5], [], [4], []]
