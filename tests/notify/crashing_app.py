"""A worker that dies at the moment named in DIE."""

import os
from contextlib import contextmanager

from kalends import Scheduler
from kalends.notify import Hub, Inbox

app = Scheduler(lease=1)


class Journal:
    needs_address = False

    def deliver(self, message):
        with open(os.environ["JOURNAL"], "a") as journal:
            print(message.id, file=journal)
        if os.environ["DIE"] == "once the channel has it":
            os._exit(9)


@contextmanager
def die_before_the_record(ctx):
    yield
    if os.environ["DIE"] == f"after {ctx.task}":
        os._exit(9)


hub = Hub(app, [Inbox(), Journal()])
app.core.around_handlers.append(die_before_the_record)
