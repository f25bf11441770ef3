from tests.store.conftest import built, folder, store  # noqa: F401
