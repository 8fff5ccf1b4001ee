"""Reads and writes the JSON in which views and compactions are stored.

The keys are a format, and do not follow the names in the code. A record with no `version` was
written by the first release. Unknown keys are ignored, so adding one needs no new version.
"""

from offturn.context.compaction.digest.notes import read_notes, write_notes
from offturn.context.compaction.summariser import VERSION_1_HEADER
from offturn.context.views import Recalled, Reduction, ResultView, View
from offturn.context.window import Compaction
from offturn.errors import OffturnError
from offturn.jsonio import Json

VERSION = 2


def read_view(record: Json | None) -> View:
    if not record:
        return View()
    _check_version(record)
    return View(
        rules=record.get("rules"),
        basis=record.get("basis"),
        results={int(n): _read_result(each) for n, each in record.get("results", {}).items()},
        arguments={int(n): each for n, each in record.get("arguments", {}).items()},
        recalled=_read_recalled(record["recalled"]) if "recalled" in record else None,
        volatile=record.get("volatile", ""),
        media={int(n): note for n, note in record.get("media", {}).items()},
        format=record.get("format"),
        tokens_before=record.get("before", 0),
    )


def write_view(view: View) -> Json:
    recalled = view.recalled
    optional = {
        "results": {str(n): _write_result(each) for n, each in view.results.items()},
        "arguments": {str(n): each for n, each in view.arguments.items()},
        "recalled": recalled and {"text": recalled.text, "refs": list(recalled.refs)},
        "volatile": view.volatile,
        "media": {str(n): note for n, note in view.media.items()},
        "format": view.format,
        "before": view.tokens_before,
    }
    # For these two, an empty string differs from None.
    texts = {"rules": view.rules, "basis": view.basis}
    return {
        "version": VERSION,
        **{key: text for key, text in texts.items() if text is not None},
        **{key: value for key, value in optional.items() if value},
    }


def _read_recalled(record: Json) -> Recalled:
    return Recalled(text=record["text"], refs=tuple(record["refs"]))


def _read_result(record: Json) -> ResultView:
    in_version_1 = Reduction.TRUNCATED if "cap" in record else Reduction.SHRUNK
    return ResultView(
        text=record["text"],
        reduction=Reduction(record.get("reduction", in_version_1)),
        note=record.get("note", ""),
        echo=record.get("echo", ""),
        points_to=tuple(record.get("points_to", ())),
        tokens_before=record["before"],
        tokens_after=record["after"],
        shrunk=record.get("shrunk", ""),
        checksum=record.get("checksum", ""),
    )


def _write_result(result: ResultView) -> Json:
    optional = {
        "note": result.note,
        "echo": result.echo,
        "points_to": list(result.points_to),
        "shrunk": result.shrunk,
        "checksum": result.checksum,
    }
    return {
        "text": result.text,
        "reduction": result.reduction.value,
        "before": result.tokens_before,
        "after": result.tokens_after,
        **{key: value for key, value in optional.items() if value},
    }


def read_compaction(record: Json) -> Compaction:
    _check_version(record)
    return Compaction(
        number=record["number"],
        upto=record["upto"],
        summary=record["summary"],
        written_summary=record["written"],
        written_upto=record["written_upto"],
        written_in=record["written_in"],
        notes=read_notes(record["notes"]),
        header=record.get("header", VERSION_1_HEADER),
        opening=tuple(record["first"]),
        pinned=tuple(record["pins"]),
        leading_ask=record.get("leading_ask", 0),
        last_user=record["last_user"],
        ask=record["ask"],
        open_calls=tuple(record["awaited"]),
        raw_tokens=record["raw_tokens"],
        served_tokens=record["served_tokens" if "served_tokens" in record else "raw_tokens"],
        alternates=record.get("alternates", False),
        is_final=record.get("final", False),
    )


def write_compaction(compaction: Compaction) -> Json:
    return {
        "version": VERSION,
        "number": compaction.number,
        "upto": compaction.upto,
        "summary": compaction.summary,
        "written": compaction.written_summary,
        "written_upto": compaction.written_upto,
        "written_in": compaction.written_in,
        "notes": write_notes(compaction.notes),
        "header": compaction.header,
        "first": list(compaction.opening),
        "pins": list(compaction.pinned),
        "leading_ask": compaction.leading_ask,
        "last_user": compaction.last_user,
        "ask": compaction.ask,
        "awaited": list(compaction.open_calls),
        "raw_tokens": compaction.raw_tokens,
        "served_tokens": compaction.served_tokens,
        "alternates": compaction.alternates,
        "final": compaction.is_final,
    }


def _check_version(record: Json) -> None:
    if record.get("version", 1) > VERSION:
        raise OffturnError("A newer offturn wrote this session's context. Upgrade this worker.")
