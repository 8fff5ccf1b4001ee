from tests.tasks.context.conftest import shape

__all__ = ["shape"]
