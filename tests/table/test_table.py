"""Table's own methods, its sources and keys, and its errors."""

import logging
from datetime import date

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.tree import Kind
from tests.memory import train_in_memory

ROWS = [(at, ["basic", "plus", None][at % 3], at % 50, int(at % 50 > 30)) for at in range(300)]
COLUMNS = {"id": sa.Integer, "plan": sa.String(10), "age": sa.Integer, "churned": sa.Integer}


@pytest.fixture
def customers(db):
    db.create("customers", COLUMNS, ROWS)
    return id3sql.Table(db.url, "customers")


def test_columns_counts_and_rows(customers):
    assert customers.columns == list(COLUMNS)
    assert customers.key == ["id"]
    assert (customers.count(), customers.count(where="age < 30 -- young")) == (300, 180)
    assert list(customers.count_by("plan", "churned", where="id < 4").items()) == [
        ((None, 0), 1),
        (("basic", 0), 2),
        (("plus", 0), 1),
    ]
    assert sorted(tuple(row.values()) for row in customers.rows()) == ROWS
    narrowed = customers.filter("age = 1 OR age = 2").filter("plan LIKE 'p%'")
    assert {row["plan"] for row in narrowed.rows("plan")} == {"plus"}


@pytest.mark.filterwarnings("error")
def test_a_stream_can_be_left_early(db, customers):
    many = id3sql.Table(db.url, "SELECT a.id FROM customers a, customers b, customers c")
    rows = many.rows()
    assert set(next(rows)) == {"id"}
    rows.close()
    assert customers.count() == 300


def test_a_view_a_select_and_a_qualified_name_give_the_tables_tree(db, customers):
    db.execute("CREATE VIEW a_view AS SELECT plan, age, churned FROM customers")
    schema = {"sqlite": "main", "postgresql": "public"}.get(db.name) or db.database
    tree = id3sql.train(customers, "churned")
    for source in (
        "a_view",
        f"{schema}.customers",
        "SELECT plan, age + 0 AS age, churned FROM customers WHERE 'x' NOT LIKE '%:y';",
        "with c as (select * from customers)\nselect plan, age, churned from c",
    ):
        assert id3sql.train(id3sql.Table(db.url, source), "churned") == tree


def test_an_engine_is_left_as_it_was_found(db, customers):
    engine = sa.create_engine(db.engine.url, pool_size=1, max_overflow=0, pool_timeout=1)
    assert id3sql.train(id3sql.Table(engine, "customers"), "churned").leaves == 2
    with engine.connect() as connection:
        connection.execute(sa.text("DELETE FROM customers"))
        connection.rollback()
        with pytest.raises(sa.exc.DBAPIError):
            connection.execute(sa.text("SELECT * FROM id3sql_coded"))
    engine.dispose()
    assert customers.count() == 300


def test_an_in_memory_engine_serves_table_and_store():
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t (id INTEGER PRIMARY KEY, plan, age, churned)")
        connection.exec_driver_sql("INSERT INTO t VALUES (?, ?, ?, ?)", ROWS)
    table, store = id3sql.Table(engine, "t"), id3sql.Store(engine)
    store.save("m", id3sql.train(table, "churned"))
    id3sql.score(store, "m", table, into="s")
    labels = zip(store.load("m").predict_many(table.rows()), table.rows(), strict=True)
    assert all(label == row["churned"] for label, row in labels)
    assert id3sql.Table(engine, "s").count_by("prediction") == table.count_by("churned")


def test_keys_and_unusable_types_are_left_out_with_the_reason(db):
    columns = {"shop": sa.String(9), "n": sa.Integer, "photo": sa.LargeBinary, "at": sa.Time}
    rows = [(f"s{at % 2}", at, b"\xff", None, at % 9, at % 2) for at in range(60)]
    db.create("t", columns | {"x": sa.Integer, "y": sa.Integer}, rows, key=("shop", "n"))
    table = id3sql.Table(db.url, "t")
    left_out = id3sql.train(table, "y").training.left_out
    assert {name: why.split()[0] for name, why in left_out.items()} == {
        "shop": "key",
        "n": "key",
        "photo": "unusable",
        "at": "unusable",
    }
    assert list(id3sql.train(table, "y", features=["shop"]).features) == ["shop"]
    with pytest.raises(id3sql.Id3sqlError, match=r"'photo' has the type \w+, which a tree cannot"):
        id3sql.train(table, "photo")


def test_holdout_by_keeps_a_customers_rows_together(db):
    rows = [(f"c{at // 10}", at % 10, at % 2) for at in range(1000)]
    db.create("visits", {"customer": sa.String(9), "x": sa.Integer, "y": sa.Integer}, rows)
    table = id3sql.Table(db.url, "visits")
    with pytest.raises(id3sql.UsageError, match=r"has none.*--holdout-by"):
        id3sql.train(table, "y", holdout=0.2)
    tree = id3sql.train(table, "y", holdout=0.2, holdout_by="customer")
    # The hash is fixed: stored models rely on it, on every engine.
    assert tree.rows == 710
    assert id3sql.evaluate(tree, table, held_out=True).rows == 1000 - tree.rows


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("custmers", {}, "no table 'custmers'.*Did you mean 'customers'"),
        ("customers", {"target": "churnd"}, "no column 'churnd'.*Did you mean 'churned'"),
        ("customers", {"exclude": ["Age"]}, "Did you mean 'age'"),
        ("customers", {"where": "agee < 3"}, "filter.*does not run.*Did you mean 'age'"),
        ("customers", {"where": "age <"}, "filter 'age <' does not run"),
        ("customers", {"where": "age < 3) OR (age > 9"}, "does not run"),
        ("customers", {"where": "age < 0"}, "No rows .* match the filter"),
        ("customers", {"target": "plan", "where": "plan IS NULL"}, "NULL in every row"),
        ("customers", {"bins": {"age": ["old"]}}, "--bins for 'age'"),
        ("customers", {"bins": {"plan": [1]}}, "'plan' is text"),
        ("customers", {"max_dept": 3}, "Did you mean 'max_depth'"),
        ("customers", {"holdout": 20}, "between 0 and 1"),
        ("customers", {"holdout": 1e-9}, "sets no row aside"),
        ("SELECT nothing FROM customers", {}, "The SELECT does not run"),
        (
            "SELECT a.id * 300 + b.id AS churned FROM customers a, customers b",
            {"task": "classification"},
            "1,000 classes",
        ),
        (
            "SELECT a.id * 9 + b.id AS churned FROM customers a, customers b WHERE b.id < 9",
            {"task": "classification"},
            "1,000 c",
        ),
    ],
)
def test_bad_input_gets_a_clear_error(db, customers, source, options, message):
    with pytest.raises(id3sql.Id3sqlError, match=message):
        id3sql.train(id3sql.Table(db.url, source), **{"target": "churned"} | options)


def test_an_empty_table_is_an_error(db):
    db.create("t", COLUMNS)
    with pytest.raises(id3sql.Id3sqlError, match="No rows are in 't'"):
        id3sql.train(id3sql.Table(db.url, "t"), "churned")


def test_a_column_whose_type_changed_is_an_error(db, customers):
    tree = id3sql.train(customers, "churned")
    changed = id3sql.Table(db.url, "SELECT plan AS age, churned FROM customers")
    with pytest.raises(id3sql.Id3sqlError, match="'age' was integer in training, but is text"):
        id3sql.evaluate(tree, changed)


def test_evaluation_says_which_rows_it_is_of(db, customers):
    tree = id3sql.train(customers, "churned", where="id < 200")
    db.execute(
        "CREATE TABLE other AS SELECT plan, age, churned + id / 299 * 7 AS churned"
        " FROM customers WHERE id IN (1, 299)"
    )
    bases = [
        id3sql.evaluate(tree, customers, where=w).basis for w in ("id < 200", None, "id > 250")
    ]
    assert bases == ["training", "may-include-training", "holdout"]
    assert id3sql.evaluate(tree, customers).accuracy == 1
    db.execute("CREATE VIEW a_view AS SELECT * FROM customers")
    schema = {"sqlite": "main", "postgresql": "public"}.get(db.name) or db.database
    for source in ("a_view", "SELECT * FROM customers", f"{schema}.customers"):
        assert id3sql.evaluate(tree, id3sql.Table(db.url, source)).basis == "may-include-training"
    other = id3sql.evaluate(tree, id3sql.Table(db.url, "other"))
    assert (other.basis, other.rows, 8 in other.labels) == ("other-table", 2, True)


@pytest.mark.engines("mysql", "mariadb", "postgresql")
def test_a_user_with_only_select_gets_the_same_tree(db, customers):
    table = id3sql.Table(db.user("SELECT"), "customers")
    tree = id3sql.train(table, "churned")
    assert tree == id3sql.train(customers, "churned")
    assert tree.training.counting_path == "source"
    assert id3sql.plan_training(table, "churned").counting_path == "source"


@pytest.mark.engines("mysql", "mariadb", "postgresql")
def test_a_password_reaches_no_message_or_log(db, customers, caplog):
    url = sa.make_url(db.user("INSERT"))
    written = url.render_as_string(hide_password=False)
    urls = [
        written,
        written.replace(f"{url.password}@", f"x@{url.password}@"),
        written.replace(f"{url.password}@", f"{url.password}/"),
        written.replace("://", ":/"),
        written.replace(url.database, "missing") + f"?password={url.password}",
        written.replace(url.drivername, "mysq", 1),
    ]
    with caplog.at_level(logging.DEBUG):
        for each in urls:
            with pytest.raises(id3sql.Id3sqlError) as caught:
                id3sql.Table(each, "customers").count()
            assert url.password not in str(caught.getrepr(style="no")) + caplog.text
    assert url.password not in repr(id3sql.Table(written, "customers"))


@pytest.mark.engines("sqlite", "mariadb")
def test_a_key_that_bunches_still_gives_bins(db):
    rows = [(at / 100_000 + 30, at % 977, int(at % 977 > 400)) for at in range(20_500)]
    db.create("t", {"time": sa.Double, "r": sa.Integer, "y": sa.Integer}, rows, key=("time",))
    table = id3sql.Table(db.url, "t")
    assert id3sql.evaluate(id3sql.train(table, "y"), table).accuracy > 0.99


@pytest.mark.parametrize("options", [{"categorical": ["x"]}, {"bins": {"x": [0.7]}}])
def test_a_single_precision_model_reads_a_double_column_as_python_does(db, options):
    columns = {"x": [0.69, 0.7] * 30, "y": [0, 1] * 30}
    tree = train_in_memory(columns, "y", kinds={"x": Kind.FLOAT32}, **options)
    rows = [(0, 0.699999988079071, 1), (1, 0.7, 1), (2, 0.69, 0)]
    db.create("t", {"id": sa.Integer, "x": sa.Double, "y": sa.Integer}, rows)
    table = id3sql.Table(db.url, "t")
    assert [tree.predict({"x": x}) for _, x, _ in rows] == [1, 1, 0]
    assert id3sql.evaluate(tree, table).accuracy == 1


def test_scores_are_kept_from_a_narrow_filter_and_a_retyped_key(db):
    db.create("t", COLUMNS, [(at, "a", at % 50, int(at % 50 > 30)) for at in range(1200)])
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, "churned"))
    id3sql.score(store, "m", table, into="scores")
    with pytest.raises(id3sql.RefusedError, match="shrunk by over a fifth"):
        id3sql.score(store, "m", table, into="scores", where="id = 3")
    db.create("t", COLUMNS | {"id": sa.String(9)}, [("007", "a", 1, 0)])
    with pytest.raises(id3sql.RefusedError, match="would alter the key 'id'"):
        id3sql.score(store, "m", table, into="scores", force=True)
    assert db.rows("SELECT COUNT(*) FROM scores") == [(1200,)]


def test_predict_many_gives_a_table_s_own_rows_the_labels_of_its_dicts(db):
    rows = [(at, date(2024, 1, 1 + at % 28), at % 28 > 9) for at in range(50)]
    db.create("days", {"id": sa.Integer, "day": sa.Date, "y": sa.Boolean}, rows)
    table = id3sql.Table(db.url, "days")
    tree = id3sql.train(table, "y")
    labels = [row["y"] for row in table.rows()]
    assert list(tree.predict_many(table.rows())) == labels
    started = table.rows()
    next(started)
    assert list(tree.predict_many(started)) == labels[1:]
    with pytest.raises(id3sql.Id3sqlError, match="lacks 'day'"):
        list(tree.predict_many(table.rows("id")))
