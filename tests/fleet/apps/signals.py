"""Celery's task signals, written to the journal."""

from celery import signals


def record(journal):
    def receiver(name):
        def receive(sender, **_):
            request = sender.request
            journal.write(
                "signal", name=name, task=sender.name, id=request.id, retries=request.retries
            )

        return receive

    for name in ("prerun", "success", "failure", "postrun"):
        getattr(signals, f"task_{name}").connect(receiver(name), weak=False)

    @signals.task_received.connect(weak=False)
    def received(request, **_):
        redelivered = bool(request.delivery_info["redelivered"])
        journal.write("message", id=request.id.removeprefix("wake:"), redelivered=redelivered)
