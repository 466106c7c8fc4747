"""One cache of compiled SQL for all the tests' engines, each of which would compile it anew."""

from sqlalchemy.util import LRUCache

from stepwell.workflows.db import connect


class _ByKindOfDialect(LRUCache):
    """SQLAlchemy's key begins with the engine's own dialect object."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((type(key[0]), *key[1:]), value)


def share(monkeypatch):
    create, cache = connect.create, _ByKindOfDialect(2000)

    def create_sharing(*arguments, **options):
        engine = create(*arguments, **options)
        engine.update_execution_options(compiled_cache=cache)
        return engine

    monkeypatch.setattr(connect, "create", create_sharing)
