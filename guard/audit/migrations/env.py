"""Run by Alembic, on the connection that `upgrade` passes in."""

from alembic import context

from guard.audit.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
