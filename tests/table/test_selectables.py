"""SQLAlchemy's tables, classes and statements as sources."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import id3sql
from tests.awkward import TEXTS
from tests.orders import options_of, orders, orders_table

SERVERS_AND_SQLITE = pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql")


class Base(orm.DeclarativeBase):
    pass


class Person(Base):
    __tablename__ = "people"
    __mapper_args__ = {"polymorphic_on": "role", "polymorphic_identity": "person"}  # noqa: RUF012
    id = orm.mapped_column(sa.Integer, primary_key=True)
    role = orm.mapped_column(sa.String(10))
    years = orm.mapped_column("age", sa.Integer)
    pets = orm.relationship("Pet", lazy="joined")


class Guest(Person):
    __mapper_args__ = {"polymorphic_identity": "guest"}  # noqa: RUF012


class Member(Person):
    __tablename__ = "members"
    __mapper_args__ = {"polymorphic_identity": "member"}  # noqa: RUF012
    id = orm.mapped_column(sa.ForeignKey("people.id"), primary_key=True)
    fee = orm.mapped_column(sa.Integer)
    yearly_fee = orm.column_property(fee * 12)


class Pet(Base):
    __tablename__ = "pets"
    id = orm.mapped_column(sa.Integer, primary_key=True)
    owner = orm.mapped_column(sa.ForeignKey("people.id"))


PEOPLE = Person.__table__
ALL_COLUMNS = ["id", "role", "age"]


@SERVERS_AND_SQLITE
def test_each_kind_of_source_has_its_rows_columns_and_key(db):
    Base.metadata.create_all(db.engine)
    with orm.Session(db.engine) as session, session.begin():
        session.add_all([Person(years=20, pets=[Pet(), Pet()]), Guest(years=30), Guest(years=40)])
        session.add(Member(years=50, fee=5))
    older = sa.select(PEOPLE).where(PEOPLE.c.age > sa.bindparam("least"))
    by_role = sa.select(Person.role, sa.func.count().label("n")).group_by(Person.role)
    for source, rows, columns, key in [
        (orm.aliased(Pet), 2, ["id", "owner"], []),
        (PEOPLE, 4, ALL_COLUMNS, ["id"]),
        (sa.table("people"), 4, ALL_COLUMNS, ["id"]),
        (Person, 4, ALL_COLUMNS, ["id"]),
        (Guest, 2, ALL_COLUMNS, ["id"]),
        (Member, 1, [*ALL_COLUMNS, "fee"], ["id"]),
        (sa.select(Person), 4, ALL_COLUMNS, ["id"]),
        (sa.select(Guest).where(Guest.years.in_([20, 30])), 1, ALL_COLUMNS, ["id"]),
        (orm.Query(Person).filter(Person.years > np.float32(29.5)), 3, ALL_COLUMNS, ["id"]),
        (sa.select(Person.id.label("who"), Person.years), 4, ["who", "age"], ["who"]),
        (sa.select(Person.id).join(Person.pets), 2, ["id"], []),
        (sa.select(Person.id).where(Person.id == Pet.owner), 2, ["id"], []),
        (by_role, 3, ["role", "n"], []),
        (older.params(least=25), 3, ALL_COLUMNS, ["id"]),
        (older.params(least=35).cte(), 2, ALL_COLUMNS, []),
        (sa.union_all(sa.select(PEOPLE), sa.select(PEOPLE)), 8, ALL_COLUMNS, []),
        (sa.text("SELECT age FROM people WHERE age % 20 = :n").bindparams(n=0), 2, ["age"], []),
    ]:
        table = id3sql.Table(db.engine, source)
        assert (table.count(), sorted(table.columns), table.key) == (rows, sorted(columns), key)


@SERVERS_AND_SQLITE
def test_bound_values_find_the_rows_that_sqlalchemy_finds(db):
    values = {
        "word": (sa.String(40), [*TEXTS, "\\' OR 1=1 -- ", "%(x)s", "?"]),
        "price": (sa.Numeric(9, 2), [Decimal("0.10"), Decimal("-5")]),
        "ratio": (sa.Double(), [0.1, 1e-300]),
        "day": (sa.Date(), [date(2024, 2, 29), date(2024, 3, 1)]),
        "seen": (sa.DateTime(), [datetime(2024, 2, 29), datetime(2024, 2, 29, 0, 0, 1)]),
        "paid": (sa.Boolean(), [True, False]),
    }
    key = sa.Column("id", sa.Integer, primary_key=True)
    columns = (sa.Column(name, its_type) for name, (its_type, _) in values.items())
    table = sa.Table("t", sa.MetaData(), key, *columns, mysql_charset="utf8mb4")
    table.create(db.engine)
    cells = [(name, value) for name, (_, some) in values.items() for value in some]
    tests = [table.c[name] == value for name, value in cells]
    tests += [table.c.word.contains("%", autoescape=True), table.c.word.like("a%")]
    with db.engine.begin() as connection:
        for name, value in cells:
            connection.execute(table.insert(), {name: value})
        selects = [sa.select(key).where(each) for each in tests]
        expected = [sorted(connection.scalars(each)) for each in selects]
    assert all(expected)
    found = (id3sql.Table(db.engine, each).rows() for each in selects)
    assert [sorted(row["id"] for row in rows) for rows in found] == expected


@pytest.mark.engines("sqlite", "mysql")
def test_a_select_trains_retrains_and_is_scheduled(event_db):
    plain, store = orders_table(event_db, orders(600)), id3sql.Store(event_db.url)
    reflected = sa.Table("orders", sa.MetaData(), autoload_with=event_db.engine)
    source = sa.select(reflected).where(reflected.c.carrier != "don't")
    table, options = id3sql.Table(event_db.url, source), options_of("regression", holdout=0.2)
    store.save("m", tree := id3sql.train(table, **options))
    assert tree == id3sql.train(plain, where="carrier <> 'don''t'", **options)
    assert id3sql.models.retrain(store, "m").version.is_live
    added = id3sql.schedules.add(store, "m", table, into="s", every="1d")
    assert added.trial.rows == table.count() < 600


@pytest.mark.engines("postgresql")
def test_an_engines_schema_translation_is_followed(db):
    tenant = db.engine.execution_options(schema_translate_map={None: "tenant"})
    with tenant.begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA tenant")
        PEOPLE.create(connection)
        connection.execute(PEOPLE.insert(), {"age": 1})
    PEOPLE.create(db.engine)
    assert [id3sql.Table(tenant, each).count() for each in (Person, sa.select(PEOPLE))] == [1, 1]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (sa.text("SELECT * FROM t WHERE x > :least"), "no value for 'least'"),
        (sa.select(PEOPLE).where(PEOPLE.c.role == b"a"), "binds bytes"),
        (sa.text("SELECT * FROM t WHERE x > :v").bindparams(v=object()), "cannot be written"),
        (PEOPLE.delete(), "not Delete"),
        (Person(), "not Person"),
        (3, "not int"),
    ],
)
def test_what_is_no_source_is_refused(source, words):
    with pytest.raises(id3sql.UsageError, match=words):
        id3sql.Table("sqlite://", source)
