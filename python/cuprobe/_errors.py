"""What cuprobe raises and warns with."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .results import Run


class Error(Exception):
    """Why a question has no answer. `code` is stable, and `cuprobe explain CODE` describes it."""

    def __init__(self, text: str, fields: str) -> None:
        super().__init__(text, fields)
        error = json.loads(fields)["error"]
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.fix: str | None = error["fix"]
        self.evidence: str | None = error.get("evidence")
        self.runs: list[Run] = []  # Those of a sweep that had finished.

    def __str__(self) -> str:
        return str(self.args[0])


def bad_param(message: str, fix: str) -> Error:
    fields = {"error": {"code": "bad-param", "message": message, "fix": fix}}
    return Error(f"error[bad-param]: {message}\n  fix:    {fix}", json.dumps(fields))


class CuprobeWarning(UserWarning):
    """Something to know about an answer that is a bare number or list."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code
