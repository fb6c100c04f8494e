"""Creating and upgrading the store."""

import json
import shutil
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from id3sql import Id3sqlError, Store
from id3sql.store.revisions import VERSION_TABLE, head
from id3sql.store.tables import metadata
from tests.report.trees import tennis
from tests.support import run_cli


def differences_from_the_metadata(db):
    with db.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        keys = {name: sa.inspect(connection).get_pk_constraint(name) for name in metadata.tables}
        wrong_keys = [
            name
            for name, table in metadata.tables.items()
            if keys[name]["constrained_columns"] != table.primary_key.columns.keys()
        ]
        found = compare_metadata(context, metadata)
        if db.name == "sqlite":  # it has no identity columns, which older Alembics report
            found = [each for each in found if "Identity" not in repr(each)]
        return found + wrong_keys


def run_in_client(db, script):
    url = sa.make_url(db.url)
    if db.name == "sqlite":
        command = ["sqlite3", "-bail", url.database]
    elif db.name == "postgresql":
        command = ["psql", "-X", "-v", "ON_ERROR_STOP=1", db.url]
    else:
        command = ["mysql", "--no-defaults", "--protocol=tcp", f"-h{url.host}", f"-P{url.port}"]
        command += [f"-u{url.username}", f"--password={url.password or ''}", url.database]
    if shutil.which(command[0]) is None:
        for statement in script.split(";")[:-1]:
            db.execute(statement)
    else:
        subprocess.run(command, input=script, text=True, check=True, capture_output=True)


def test_the_revisions_give_the_schema_of_the_metadata(db):
    assert Store(db.url).upgrade() is None
    assert differences_from_the_metadata(db) == []
    assert Store(db.url).upgrade() == head()


@pytest.mark.engines("mysql", "mariadb")
def test_tables_name_their_own_character_set(db):
    db.execute(f"ALTER DATABASE {db.database} CHARACTER SET latin1")
    Store(db.url).upgrade()
    found = db.rows(
        "SELECT DISTINCT table_collation, engine FROM information_schema.tables"
        f" WHERE table_schema = DATABASE() AND table_name IN {tuple(metadata.tables)}"
    )
    assert found == [("utf8mb4_bin", "InnoDB")]


def test_the_users_own_alembic_history_is_left_alone(db):
    db.create("alembic_version", {"version_num": sa.String(32)}, [("ae1027a6acf",)])
    Store(db.url).save("m", tennis())
    assert db.rows("SELECT * FROM alembic_version") == [("ae1027a6acf",)]


def test_a_dba_can_run_the_printed_sql_and_no_more_ddl_is_needed(db):
    run_in_client(db, Store(db.url).upgrade_sql())
    assert differences_from_the_metadata(db) == []
    url = db.url if db.name == "sqlite" else db.user("SELECT", "INSERT", "UPDATE", "DELETE")
    assert Store(url).save("m", tennis()) == 1
    assert Store(url).check() == head()


def test_printing_the_sql_neither_connects_nor_creates(tmp_path):
    result = run_cli("db", "upgrade", "--sql", "--db", f"sqlite:///{tmp_path}/new.db")
    assert "CREATE VIEW id3sql_rules" in result.stdout
    assert not list(tmp_path.iterdir())


def test_every_revision_can_run_twice(db):
    store = Store(db.url)
    store.save("m", tennis())
    db.execute(f"DELETE FROM {VERSION_TABLE}")
    store.upgrade()
    assert store.load("m") == tennis()
    assert differences_from_the_metadata(db) == []


def test_two_processes_can_create_the_store_at_once(db):
    command = [sys.executable, "-m", "id3sql", "db", "upgrade", "--store", db.url]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in processes] == [0, 0]
    assert Store(db.url).check() == head()


def test_a_store_from_a_newer_release_is_refused(db):
    store = Store(db.url)
    store.save("m", tennis())
    db.execute(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    for work in (lambda: store.load("m"), lambda: store.save("m", tennis()), store.upgrade):
        with pytest.raises(Id3sqlError, match=r"newer id3sql.*Upgrade id3sql"):
            work()


@pytest.mark.engines("sqlite")
def test_db_check_tells_a_missing_a_current_and_a_damaged_store_apart(db):
    missing = run_cli("db", "check", "--db", db.url)
    assert (missing.returncode, "db upgrade" in missing.stderr) == (1, True)
    Store(db.url).upgrade()
    assert json.loads(run_cli("db", "check", "--json", "--db", db.url).stdout) == {
        "revision": head()
    }
    db.execute("DROP TABLE id3sql_details")
    with pytest.raises(Id3sqlError, match="id3sql_details is missing"):
        Store(db.url).check()
