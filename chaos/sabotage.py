"""Taking Kalends' guards out of a running process, to show that the checker notices."""

from kalends.db.session import Session

GUARDS = {
    "token": {
        "token = :token RETURNING": "TRUE RETURNING",
        "kalends_runs.token = given.token": "TRUE",
    },
    "cursor": {"kalends_schedules.version = given.version": "TRUE"},
    "index": {"UNIQUE INDEX kalends_log_slot": "INDEX kalends_log_slot"},
}


def remove(guards):
    send = Session._send

    def send_unguarded(self, sql, values, shape):
        for guard in guards:
            for text, without in GUARDS[guard].items():
                sql = sql.replace(text, without)
        return send(self, sql, values, shape)

    Session._send = send_unguarded
