"""Alembic's entry point. `Database.migrate` supplies the connection and the transaction."""

from alembic import context

from offturn.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="offturn_version",
    render_as_batch=True,
)
context.run_migrations()
