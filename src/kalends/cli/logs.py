"""A worker's log, as lines of text or of JSON."""

import json
import logging
from datetime import UTC, datetime

from kalends.cli.text import printable, printable_lines

LEVELS = ("debug", "info", "warning", "error")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname} [{record.process}] {record.getMessage()}"
        # Indented, so that no text in an exception can pass for a line of the log.
        trace = printable_lines(_traceback(record)).replace("\n", "\n  ")
        return printable(line) + (f"\n  {trace}" if trace else "")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        trace = _traceback(record)
        return json.dumps(entry | ({"traceback": trace} if trace else {}))


def set_up_logging(level: str, *, as_json: bool) -> None:
    """Log to standard error. An application's own handlers stay, unless JSON was asked for."""
    logging.basicConfig(level=level.upper(), handlers=[_handler(as_json)], force=as_json)
    logging.getLogger("kalends").setLevel(level.upper())


def standalone_logger(name: str, level: str, *, as_json: bool) -> logging.Logger:
    """A logger that leaves the root logger for the application to set up."""
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [_handler(as_json)], False
    logger.setLevel(level.upper())
    return logger


def _handler(as_json: bool) -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text())
    return handler


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _traceback(record: logging.LogRecord) -> str:
    return logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
