"""A profile as a page."""

from html import escape
from typing import Any

from scaleprep.views.terminal import as_json


def html(profile: dict[str, Any]) -> str:
    return f"<!doctype html><title>Profile</title><pre>{escape(as_json(profile))}</pre>"
