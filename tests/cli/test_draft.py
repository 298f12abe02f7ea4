"""Which keys make which messages."""

import pytest

from loopd.cli.draft import Draft

PASTE = "\x1b[200~  é:\r\n\tb\r\r/exit\n\x1b[201~".encode()


def messages(bursts):
    draft = Draft()
    return [text for burst in bursts if (text := draft.feed(burst)) is not None]


@pytest.mark.parametrize(
    ("bursts", "expected"),
    [
        ([b"a", b"\r", b"b\n"], ["a", "b"]),
        ([PASTE], []),
        ([b"unmarked:\r  a\r\r", b"b\r\n\tc", b"\r"], ["unmarked:\n  a", "b\n\tc"]),
        (["aé\x7fb\r".encode()], ["ab"]),
        ([b"a b  \x17c\r", b"a b\x15c\r", b"\x7f\x17c\r"], ["a c", "c", "c"]),
        ([b"a\x1b[D\x1bOA\x1b[3~\x01\x04b\x1b", b"c\r"], ["abc"]),
    ],
)
def test_keys(bursts, expected):
    assert messages(bursts) == expected


def test_a_marked_paste_may_arrive_in_any_pieces():
    assert messages(bytes([byte]) for byte in PASTE + b"?\r") == ["  é:\n\tb\n\n/exit\n?"]


@pytest.mark.parametrize(("keys", "ends"), [(b"\x04", True), (b"a\x04", False), (b"a\r\x04", True)])
def test_ctrl_d_ends_only_an_empty_draft(keys, ends):
    draft = Draft()
    draft.feed(keys)
    assert draft.has_ended == ends
