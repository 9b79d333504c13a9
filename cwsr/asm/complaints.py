"""Turns what LLVM's assembler prints into errors at the user's own lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from cwsr.asm.clang import Run
from cwsr.asm.source import Fault, Origin, Statement, printable
from cwsr.errors import CwsrError, Diagnostic

TAG = "// @"
"""Ends each line that LLVM gets, before the index of its statement. LLVM echoes it, even from inside a macro."""

_MESSAGE = re.compile(r"^<\w+>:\d+:(\d+): (error|warning|note): (.*)(?:\n(?!<\w+>:\d)(.*))?", re.MULTILINE)
_TAGGED = re.compile(rf"(.*?) ?{TAG}(\d{{1,9}})")
_MOST_ERRORS = 10
_REWORDED = {
    "Cannot represent a difference across sections": "a handler is all in .text, but this stands in another section",
}


def explain(run: Run, statements: list[Statement], start: Origin) -> CwsrError:
    """A warning counts as an error: each of LLVM's means that it encoded something other than what was written."""
    errors: dict[tuple[str, int], Diagnostic] = {}
    for error in _errors(run.messages, statements, start):
        if error.location:
            errors.setdefault((error.location.file, error.location.line), error)
        if len(errors) == _MOST_ERRORS:
            break
    if not errors:
        reason = run.messages.strip().partition("\n")[0].rpartition("error: ")[2][:300]
        return start.error(Fault(run.stopped or reason or "clang failed without a message"))
    first, *others = errors.values()
    return CwsrError(first.message, first.location, (*first.notes, *others))


def _errors(messages: str, statements: list[Statement], start: Origin) -> Iterator[Diagnostic]:
    error: Diagnostic | None = None
    for found in islice(_MESSAGE.finditer(messages), 500):
        column, severity, message, echo = found.groups("")
        tagged = _TAGGED.fullmatch(echo.rstrip())
        statement = statements[int(tagged[2])] if tagged and int(tagged[2]) < len(statements) else None
        if severity != "note":
            if error:
                yield error
            message = _REWORDED.get(message, message[:300])
            token = re.match(r"[\w.]*", echo.expandtabs(1)[max(int(column) - 1, 0) :])[0]  # type: ignore[index]
            error = (
                _at_statement(statement, Fault(message, token)) if statement else start.error(Fault(message)).diagnostic
            )
        elif error and statement and not echo.startswith("cwsr.") and len(error.notes) < _MOST_ERRORS:
            error = replace(error, notes=(*error.notes, Diagnostic("note", message, statement.origin.line.locate())))
    if error:
        yield error


def _at_statement(statement: Statement, fault: Fault) -> Diagnostic:
    error = statement.origin.error(fault).diagnostic
    if error.location and "".join(statement.text.split()) in "".join(error.location.text.split()):
        return error
    expansion = Diagnostic("note", f"it expands to: {printable(statement.text[:300])}")
    return replace(error, notes=(expansion, *error.notes))
