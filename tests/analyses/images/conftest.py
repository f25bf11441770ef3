from tests.analyses.everyday.conftest import db, folder

__all__ = ["db", "folder"]
