from django.apps import AppConfig


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self):
        from . import flows  # noqa: F401 (so that every process has the steps and sees saves)
