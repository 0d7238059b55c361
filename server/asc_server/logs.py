"""A line of JSON on standard error for each event. No line holds a query or a token."""

import json
import logging
from datetime import UTC, datetime

_logger = logging.getLogger("asc")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Leaves out other libraries' messages and all exceptions' text, which can quote input."""
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower()}
        if record.name == _logger.name:
            return json.dumps(line | {"event": record.msg} | getattr(record, "fields", {}))
        if record.name == "asc_core":  # its advice names only files
            return json.dumps(line | {"event": "advice", "advice": record.getMessage()})
        if record.name == "asc_client":  # a gateway's; it names only addresses and generations
            return json.dumps(line | {"event": "client", "message": record.getMessage()})
        return json.dumps(line | {"event": record.name, "at": f"{record.filename}:{record.lineno}"})


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler])
    _logger.setLevel(level.upper())


def log(level: int, event: str, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})
