"""The starter recipe: steps that answer the findings, each with its reason in a comment.

It drops only what is empty, constant or gives the target away. Whatever else would lose
information is left as a comment, for the user to decide.
"""

import math
import re
import textwrap
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from scaleprep.errors import listing
from scaleprep.profiling.misread import Misread
from scaleprep.schema import Schema, value_type
from scaleprep.views.profile_data import Finding, ProfileData
from scaleprep.views.terminal import printable

_MOST_VALUES, _MOST_REASONS, _WIDTH = 100, 12, 100
_EVERY_COLUMN = "*"
"""In `missing`, so a column of this name can have no missing values of its own."""
_DATE_PARTS = ("year", "month", "day", "weekday", "hour")


def toml(value: Any) -> str:
    """A value in TOML, in which no character of a text can end the string or the line."""
    if isinstance(value, str):
        escaped = (
            f"\\{one}" if one in '"\\' else one if one.isprintable() else f"\\U{ord(one):08X}"
            for one in value
        )
        return f'"{"".join(escaped)}"'
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {toml(one)}' for key, one in value.items())} }}"
    if isinstance(value, list | tuple):
        items = [toml(one) for one in value]
        if sum(map(len, items)) + 2 * len(items) < _WIDTH - 20:
            return f"[{', '.join(items)}]"
        return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    return str(value).lower()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)


def _comments(sentences: Iterable[str]) -> list[str]:
    wrapped = (
        textwrap.wrap(printable(one), _WIDTH - 2, subsequent_indent="  ") for one in sentences
    )
    return [f"# {line}" for lines in wrapped for line in lines]


def _reasons(findings: Sequence[Finding]) -> list[str]:
    more = len(findings) - _MOST_REASONS
    return [one["message"] for one in findings[:_MOST_REASONS]] + [f"And {more:,} more."] * (
        more > 0
    )


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {toml(value)}" for key, value in table.items()]


def _named(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(one["columns"][0] for one in findings))


@dataclass
class Starter:
    data: ProfileData
    schema: Schema
    options: Mapping[str, Any]
    """How the data was read."""
    misread: Mapping[str, Misread]
    paragraphs: list[list[str]] = field(default_factory=list)

    def text(self) -> str:
        target = self.data["target"]
        self.target = target["name"] if target else None
        self.kinds = {name: column.kind for name, column in self.schema.items()}
        self.kinds |= dict.fromkeys(self.misread, "nominal")
        dropped = self._about("leak", "empty", "constant")
        others = {self.target, *_named(dropped)}
        self.features = [name for name in self.schema if name not in others]
        self._heading()
        self._reading()
        if dropped:
            leaks = [one for one in dropped if one["kind"] == "leak"]
            reasons = [one["message"] for one in leaks] + _reasons(dropped[len(leaks) :])
            reasons += ["Take a column off this list if it is known when predicting."] * bool(leaks)
            self._step(reasons, "drop", columns=_named(dropped))
        self._choices()
        self._cleaning()
        self._encoding()
        return "\n\n".join("\n".join(lines) for lines in self.paragraphs) + "\n"

    def _found(self, *kinds: str) -> list[Finding]:
        return [one for kind in kinds for one in self.data["findings"] if one["kind"] == kind]

    def _about(self, *kinds: str) -> list[Finding]:
        """The findings about columns other than the target."""
        return [one for one in self._found(*kinds) if one["columns"][0] != self.target]

    def _of_features(self, *kinds: str) -> list[Finding]:
        features = set(self.features)
        return [one for one in self._found(*kinds) if one["columns"][0] in features]

    def _step(self, reasons: Iterable[str], use: str, optional: bool = False, **given: Any) -> None:
        lines = "\n".join(["[[step]]", *_pairs({"use": use, **given})]).split("\n")
        self.paragraphs.append([*_comments(reasons), *(f"{'# ' * optional}{one}" for one in lines)])

    def _heading(self) -> None:
        source = self.data["source"] or "the table"
        heading = [f"A starter recipe for {source}. Read it, change what does not fit, and run:"]
        self.paragraphs.append(
            [*_comments(heading), "#   scaleprep run RECIPE DATA -o ready/ --save prep.scaleprep"]
        )
        if self.target is None:
            reason = "No target was named, so every column is a feature and no leak was sought."
            self.paragraphs.append(_comments([reason]))
        else:
            own = [f for f in self.data["findings"] if f["columns"] == [self.target]]
            reasons = ["The target is left as it is.", *_reasons(own)] * bool(own)
            self.paragraphs.append([*_comments(reasons), *_pairs({"target": self.target})])
        identifiers = self._of_features("identifier")
        unusable = [
            name
            for name in self.features
            if self.kinds[name] in ("text", "items", "other")
            or pa.types.is_duration(value_type(self.schema[name].type))
        ]
        if kept := list(dict.fromkeys([*_named(identifiers), *unusable])):
            reasons = ["These come out unchanged. They are not features: leave them out of X."]
            reasons += _reasons(identifiers)
            reasons += [f"No step here makes numbers of {listing(unusable)}."] * bool(unusable)
            self.paragraphs.append([*_comments(reasons), *_pairs({"keep": kept})])
            self.features = [name for name in self.features if name not in kept]

    def _reading(self) -> None:
        options = dict(self.options)
        types = dict(options.pop("types", {}))
        missing = {name: list(values) for name, values in options.pop("missing", {}).items()}
        coded = self._sentinels(converted=True)
        infinite = self._of_features("infinite")
        for one in coded:
            values = one["evidence"]["values"]
            assert isinstance(values, list)
            missing.setdefault(one["columns"][0], []).extend(values)
        for name in _named(infinite):
            missing.setdefault(name, []).extend([math.inf, -math.inf])
        typed = []
        for name, own in self.misread.items():
            spared = own.strays and name in (self.target, _EVERY_COLUMN)
            types[name] = self.kinds[name] = (
                own.column.kind if own.column and not spared else "nominal"
            )
            typed.append(own.finding["message"])
            if types[name] == "nominal":
                typed.append(f"It is read as categories for now. {own.finding['advice']}")
            elif own.strays:
                missing[name] = list(dict.fromkeys([*missing.get(name, ()), *own.strays]))
        if options:
            self.paragraphs.append(["[read]", *_pairs(options)])
        if types:
            self.paragraphs.append([*_comments(typed), "[read.types]", *_pairs(types)])
        if missing:
            reasons = ["These values are read as missing. A flag will mark the rows that had them."]
            reasons += _reasons([*coded, *infinite])
            self.paragraphs.append([*_comments(reasons), "[read.missing]", *_pairs(missing)])

    def _sentinels(self, converted: bool) -> list[Finding]:
        """Only numbers become missing. A word such as "unknown" gets a column of its own."""
        return [
            one
            for one in self._of_features("sentinel")
            if converted == (self._kind(one) == "numeric" and one["columns"] != [_EVERY_COLUMN])
        ]

    def _kind(self, one: Finding) -> str:
        return self.kinds[one["columns"][0]]

    def _choices(self) -> None:
        if suspects := self._of_features("possible_leak"):
            reasons = [one["message"] for one in suspects]
            reasons.append("CHECK THIS. Unless it is known when predicting, drop it:")
            self._step(reasons, "drop", True, columns=_named(suspects))
        if repeated := self._of_features("redundant"):
            self._step(
                [*_reasons(repeated), "To drop them:"], "drop", True, columns=_named(repeated)
            )
        left = [self._found("duplicates"), self._found("improbable")]
        left += [self._of_features("suspect_zero"), self._sentinels(converted=False)]
        for alike in filter(None, left):
            reasons = [*_reasons(alike), f"Nothing is done about this. {alike[0]['advice']}"]
            self.paragraphs.append(_comments(reasons))

    def _cleaning(self) -> None:
        target = self.data["target"]
        if target and 0 < target["missing"] < self.data["rows"]:
            reason = f"The {target['missing']:,} rows with no target are left out of training."
            self._step([reason], "drop_missing", max_share=1.0, unlabelled=True)
        if variants := self._of_features("spelling"):
            reasons = [*_reasons(variants), "List values that are right in protect = [...]."]
            self._step(reasons, "fix_spelling", columns=_named(variants))
        if far := self._of_features("outliers"):
            reasons = [*_reasons(far), "They may be real, so they stay. To clip them:"]
            self._step(reasons, "outliers", True, action="clip", columns=_named(far))

    def _encoding(self) -> None:
        if names := self._free_names():
            reason = "The steps below would make names that other columns already have."
            self._step([reason], "rename", names=names)
        kinds = {self.kinds[name] for name in self.features}
        if "time" in kinds:
            self._step(["Times become their year, month, day, weekday and hour."], "date_parts")
        if "ordinal" in kinds:
            reason = "Ordered values become 0, 1, 2 and so on."
            self._step([reason], "encode", method="ordinal", columns={"kind": "ordinal"})
        if kinds - {"nominal"} or not kinds:
            reasons = _reasons(
                [f for f in self._of_features("missing") if self._kind(f) != "nominal"]
            )
            reasons.append("Gaps get the median, and a column NAME_missing says where they were.")
            columns = {"kind": ["numeric", "boolean"]}
            self._step(reasons, "impute", method="median", indicator=True, columns=columns)
        if kinds - {"nominal", "boolean"}:
            self._step(["Numbers get a mean of 0 and a standard deviation of 1."], "scale")
        if "nominal" in kinds:
            features = {name for name in self.features if self.kinds[name] == "nominal"}
            reasons = ["Each value gets a column of its own. A missing one is false in all."]
            reasons += [
                f"{one['name']!r} has {one['distinct']:,} values. All but the {_MOST_VALUES} "
                "commonest share one column; target_encode would tell them apart."
                for one in self.data["columns"]
                if one["name"] in features and (one["distinct"] or 0) > _MOST_VALUES
            ]
            self._step(reasons, "one_hot", max_values=_MOST_VALUES)

    def _free_names(self) -> dict[str, str]:
        """New names for the features whose new columns could be named like another column."""
        taken, renamed = sorted(self.schema), {}

        def starts_another(prefix: str) -> bool:
            at = bisect_left(taken, prefix)
            return at < len(taken) and taken[at].startswith(prefix)

        for name in self.features:
            endings = {"nominal": ["="], "time": [f"_{part}" for part in _DATE_PARTS]}
            if any(
                starts_another(name + one) for one in endings.get(self.kinds[name], ["_missing"])
            ):
                new = name.replace("=", "_") + "."
                while starts_another(new):
                    new += "."
                taken.insert(bisect_left(taken, new), new)
                renamed[name] = new
        return renamed
