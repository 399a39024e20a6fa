"""Reading a metric's options, so that each one takes effect or is refused, and is signed."""

from __future__ import annotations

import difflib
import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from textmetrics.core.devices import resolve_device
from textmetrics.core.errors import InputError, warn
from textmetrics.core.language_codes import target_language
from textmetrics.core.threads import resolve_threads

HASH_PREFIX = "sha256:"


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def as_integer(value: Any) -> int | None:
    """``value`` as an int, whether it came from Python or from a spec; else None."""
    if isinstance(value, str):
        try:
            return int(value)
        except ValueError:
            return None
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None


class Options:
    """The options given to one metric. Each reader checks one, and notes it in the signature.

    An option that no reader asks for is refused by :meth:`finish`, so a metric reads only those
    that apply. ``None`` means the default. Where a signature holds a content hash in place of a
    file or table, the hash is in ``hashes`` and the caller gives the thing itself.
    """

    def __init__(self, kind: str, given: Mapping[str, Any], hashes: Mapping[str, str]) -> None:
        self.kind = kind
        self.given = {key: value for key, value in given.items() if value is not None}
        self.hashes = dict(hashes)
        self.defaults: dict[str, Any] = {}
        self.signed: dict[str, Any] = {}
        # A ``Literacy``: what the model that the options name can read.
        self.literacy: Any = None
        self._read: set[str] = set()
        self._spelled = {*self.given, *self.hashes}
        self._unspelled: dict[str, str] = {}

    @property
    def language(self) -> str | None:
        """The ISO code of the candidates' language, if ``lang`` is given. It only sets defaults."""
        if (value := self.raw("lang")) is None:
            return None
        if (code := target_language(value)) is None:
            raise self.refuse("lang", value, "a language code such as zh, or a pair such as en-zh")
        return code

    @property
    def is_foreign(self) -> bool:
        return self.language not in (None, "en")

    @property
    def threads(self) -> int | None:
        """The thread budget; None stands for every CPU."""
        value = self.raw("threads")
        return None if value is None else resolve_threads(as_integer(value) or value)

    def device(self) -> str:
        """``cpu``, or a device that works, such as ``cuda:0``."""
        return resolve_device(self.raw("device", "cpu"))

    def refuse(self, key: str, value: Any, wanted: str) -> InputError:
        """The error to raise for a value that is not valid."""
        return InputError(f"{self.kind}: {key}={value!r} is not valid; give {wanted}")

    def raw(self, key: str, default: Any = None) -> Any:
        """The unchecked value: as given, else the preset's, else ``default``."""
        self._read.add(key)
        return self.given.get(key, self.defaults.get(key, default))

    def sign(self, key: str, value: Any) -> Any:
        """Put a value into the signature, and return it."""
        self.signed[key] = value
        return value

    def sign_hash(self, key: str, digest: str) -> None:
        """Sign a stored thing by its content, and check it against the hash in the spec."""
        self.sign(key, HASH_PREFIX + digest)
        if self.hashes.get(key, digest) != digest:
            raise InputError(
                f"{self.kind}: the signature was made with {key}={HASH_PREFIX}{self.hashes[key]}, "
                f"but the {key} given has the hash {digest}; give the original one"
            )

    def require_for_hash(self, key: str) -> None:
        if key in self.hashes and key not in self.given:
            raise InputError(
                f"{self.kind}: the signature holds only the hash of its {key}; "
                f"give it too, as in tm.load(signature, {key}=...)"
            )

    def choice(self, key: str, allowed: Collection[str], default: str | None = None) -> str:
        """One of the ``allowed`` strings."""
        value = self.raw(key, default)
        if not isinstance(value, str) or value not in allowed:
            raise self.refuse(key, value, "one of " + ", ".join(allowed))
        return self.sign(key, value)

    def correction(self, key: str, allowed: Collection[str], default: str, earlier: str) -> str:
        """A choice that the first release did not have, and always made as ``earlier``.

        That value is not signed, so a signature that spells out all else stands for it.
        """
        value = self.given[key] = self.choice(key, allowed, default)
        if value == earlier:
            del self.signed[key]
        elif key not in self._spelled:
            self._unspelled[key] = earlier
        return value

    def earlier_choices(self) -> dict[str, str]:
        """If what was given is a whole signature, the corrections that it leaves out."""
        return self._unspelled if self.signed.keys() <= {*self._spelled, *self._unspelled} else {}

    def flag(self, key: str, default: bool = False) -> bool:
        """True or false."""
        value = self.raw(key, default)
        if str(value).lower() not in ("true", "false"):
            raise self.refuse(key, value, "true or false")
        return self.sign(key, str(value).lower() == "true")

    def integer(
        self, key: str, default: int, low: int, high: int = 2**62, *, signed: bool = True
    ) -> int:
        """A whole number. One that cannot move the score need not be ``signed``."""
        raw = self.raw(key, default)
        value = as_integer(raw)
        if value is None or not low <= value <= high:
            bounds = f"from {low} to {high}" if high < 2**62 else f"of {low} or more"
            raise self.refuse(key, raw, f"a whole number {bounds}")
        return self.sign(key, value) if signed else value

    def number(self, key: str, default: float, *, zero_allowed: bool = False) -> float:
        """A finite number above 0."""
        raw = self.raw(key, default)
        try:
            is_number = isinstance(raw, str | Real) and not isinstance(raw, bool)
            value = float(raw) if is_number else math.nan
        except (ValueError, OverflowError):
            value = math.nan
        if not 0 <= value < math.inf or (value == 0 and not zero_allowed):
            raise self.refuse(
                key, raw, "a number of 0 or more" if zero_allowed else "a number above 0"
            )
        return self.sign(key, value)

    def words(self, key: str, named: Mapping[str, frozenset[str]], default: str) -> frozenset[str]:
        """One of the ``named`` word lists, or the user's own, in lower case."""
        value = self.raw(key, default)
        if isinstance(value, str) and value in named:
            return named[self.sign(key, value)]
        if (
            isinstance(value, str)
            or not isinstance(value, Collection)
            or not all(isinstance(word, str) for word in value)
        ):
            raise self.refuse(key, value, f"a list of words, or one of {', '.join(named)}")
        return frozenset(self.sign(key, sorted({word.lower() for word in value})))

    def text(self, key: str, default: str) -> str:
        """A string that does not move the score, and so is not signed."""
        value = self.raw(key, default)
        if not isinstance(value, str) or not value:
            raise self.refuse(key, value, "a string that is not empty")
        return value

    def stay_on_cpu(self) -> None:
        """Check ``device`` for a metric that has no work for it, and say so."""
        if self.device() != "cpu":
            device = self.raw("device")
            warn(f"{self.kind} has no work for device={device}, and is computed on the CPU")

    def finish(self) -> None:
        # Every metric takes it, so that one device can be given to a whole suite.
        if "device" not in self._read:
            self.stay_on_cpu()
        for key in [*self.given, *self.hashes]:
            if key not in self._read:
                raise InputError(
                    f"{self.kind} takes no option {key!r} with these settings"
                    f"{suggest(key, self._read)}; it takes {', '.join(sorted(self._read))}"
                )
        for key, digest in self.hashes.items():
            if self.signed.get(key) != HASH_PREFIX + digest:
                raise InputError(
                    f"{self.kind}: the signature was made with {key}={HASH_PREFIX}{digest}, "
                    f"which is not the {key} given; give the original one"
                )
