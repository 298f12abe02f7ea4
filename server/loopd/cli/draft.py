"""Turning a terminal's keys into messages, so that a paste stays one message."""

import codecs
import re

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\r\n|[^\x00-\x1f\x7f]+|.", re.DOTALL)
_PART_OF_A_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|O)?")
_NEWLINE = re.compile(r"\r\n?|\n")
_BACKSPACES, _CTRL_D, _CTRL_U, _CTRL_W = ("\x7f", "\b"), "\x04", "\x15", "\x17"


class Draft:
    """It knows the keys that the terminal's own line editing does, and no more."""

    def __init__(self) -> None:
        self.text = ""
        self.has_ended = False
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._keys = ""

    def feed(self, burst: bytes) -> str | None:
        """Takes what came without a pause. Returns the text once Enter ends it."""
        keys, self._keys = self._keys + self._decoder.decode(burst), ""
        # Not every terminal marks a paste, but nobody types on in the instant of pressing Enter.
        end_of_text = len(keys.rstrip("\r\n" + _CTRL_D))
        is_entered, place = False, 0
        while found := _KEY.match(keys, place):
            key, place = found[0], found.end()
            if _PART_OF_A_KEY.fullmatch(keys, found.start()) or (
                key == _PASTE_START and keys.find(_PASTE_END, place) < 0
            ):
                self._keys = keys[found.start() :]
                break
            if key == _PASTE_START:
                end = keys.index(_PASTE_END, place)
                self.text += _NEWLINE.sub("\n", keys[place:end])
                place = end + len(_PASTE_END)
            elif key == _CTRL_D:
                self.has_ended = is_entered or not self.text
            elif place > end_of_text:
                is_entered = True
            else:
                self._press(key)
        if not is_entered:
            return None
        entered, self.text = self.text, ""
        return entered

    def _press(self, key: str) -> None:
        if key in _BACKSPACES:
            self.text = self.text[:-1]
        elif key == _CTRL_W:
            words = self.text.split()
            self.text = self.text.rstrip().removesuffix(words[-1]) if words else ""
        elif key == _CTRL_U:
            self.text = ""
        elif key[0] >= " " or key[0] in "\t\r\n":
            self.text += _NEWLINE.sub("\n", key)
