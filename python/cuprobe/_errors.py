"""What cuprobe raises and warns with."""

import json
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .results import Run, TuneRun


class Error(Exception):
    """Why a question has no answer. `code` is stable, and `cuprobe explain CODE` describes it."""

    def __init__(self, text: str, fields: str) -> None:
        super().__init__(text, fields)
        error = json.loads(fields)["error"]
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.fix: str | None = error["fix"]
        self.evidence: str | None = error.get("evidence")
        self.runs: list[Run] | list[TuneRun] = []  # Those of a sweep that had finished.

    def __str__(self) -> str:
        return str(self.args[0])


def error_of(fields: Mapping[str, object]) -> Error:
    text = f"error[{fields['code']}]: {fields['message']}\n  fix:    {fields['fix']}"
    return Error(text, json.dumps({"error": fields}))


def bad_param(message: str, fix: str) -> Error:
    return error_of({"code": "bad-param", "message": message, "fix": fix})


class CuprobeWarning(UserWarning):
    """Something to know about an answer that is a bare number or list."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


def bare(answer: str, field: str) -> Any:
    """One field of an answer, whose warnings then have no other way to the caller."""
    fields = json.loads(answer)
    for one in fields["warnings"]:
        warnings.warn(
            CuprobeWarning(f"[{one['code']}] {one['message']}", one["code"]), stacklevel=3
        )
    return fields[field]
