"""`hub.aio`: the same calls, awaitable."""

from kalends.app.awaiting import Twins, twin
from kalends.notify.hub import Hub
from kalends.notify.preferences import Preferences


class AsyncPreferences(Twins):
    set = twin(Preferences.set)
    unset = twin(Preferences.unset)
    list = twin(Preferences.list)
    set_quiet_hours = twin(Preferences.set_quiet_hours)
    clear_quiet_hours = twin(Preferences.clear_quiet_hours)
    quiet_hours = twin(Preferences.quiet_hours)


class AsyncHub(Twins):
    send = twin(Hub.send)
    send_many = twin(Hub.send_many)
    schedule = twin(Hub.schedule)
    get = twin(Hub.get)
    cancel = twin(Hub.cancel)
    reschedule = twin(Hub.reschedule)
    deliveries = twin(Hub.deliveries)
    inbox = twin(Hub.inbox)
    unread_count = twin(Hub.unread_count)
    mark_read = twin(Hub.mark_read)

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.preferences = AsyncPreferences(hub.preferences)
