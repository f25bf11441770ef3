from tests.publishing.conftest import db, module_copy, small, small_original  # noqa: F401
