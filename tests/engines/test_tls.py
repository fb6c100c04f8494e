"""A URL's TLS options mean what they say, on real servers and with each driver."""

import asyncio
import shutil
import ssl
import subprocess
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import aio
from id3sql.engines.database import Database
from id3sql.engines.mysql.tls import take_tls_options
from id3sql.scoring.job import shares_transactions
from id3sql.sql.compose import Sql
from tests.servers.base import HOST, Unavailable, free_port
from tests.servers.certificates import Certificate
from tests.servers.local import LOCAL_SERVERS
from tests.servers.sources import FAST_OPTIONS
from tests.support import run_cli

pytestmark = pytest.mark.slow

PASSWORD, KEY_PASSWORD = "hunter2login", "hunter2key"
OTHER_HOST = "localhost"  # the same server, by a name that its certificate lacks
CLIENT = "ssl_cert=client.pem&ssl_key=client.key"
TLS, PLAIN = "<encrypted>", "<plain text>"
WRONG_HOST, WRONG_CA, NO_TLS = "is for another host", "is not trusted", "does not offer TLS"
HANDSHAKE = "TLS handshake failed"


@pytest.fixture(scope="module")
def folder():
    # Not under tmp_path, which PostgreSQL's account cannot enter.
    with tempfile.TemporaryDirectory(prefix="id3sql-tls-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        ca, other = Certificate(folder, "ca"), Certificate(folder, "other")
        Certificate(folder, "server", ca, address=HOST)
        Certificate(folder, "client", ca)
        Certificate(folder, "locked", ca, password=KEY_PASSWORD)
        Certificate(folder, "stranger", other)
        yield folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "other.pem"))


@pytest.fixture
def system_trusts_the_server(in_folder, folder, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))


@pytest.fixture(params=["pymysql", "asyncmy"])
def driver(request):
    return request.param


def local_server(name, *options):
    """A container would not see the certificates."""
    try:
        return LOCAL_SERVERS[name]([*FAST_OPTIONS[name], *options])
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("mysql", "mariadb")],
)
def server(request, folder):
    files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
    options = [f"--ssl-{option}={folder / name}" for option, name in files.items()]
    with local_server(request.param, *options) as server:
        for user, needs in (("anyone", "NONE"), ("certified", "X509")):
            account = f"{user}@localhost IDENTIFIED BY '{PASSWORD}'"
            server.execute(f"CREATE USER {account} REQUIRE {needs}")
        yield server


@contextmanager
def without_tls(server):
    def turn(on):
        if server.name == "mysql":  # which is slow to restart
            server.execute(f"SET GLOBAL tls_version = {'DEFAULT' if on else repr('')}")
            server.execute("ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
        else:
            server.options = options if on else FAST_OPTIONS[server.name]
            server.restart()

    options = server.options
    turn(on=False)
    try:
        yield
    finally:
        turn(on=True)


def url(server, driver, options="", host=HOST, user="anyone"):
    login = user if user == "root" else f"{user}:{PASSWORD}"
    return f"mysql+{driver}://{login}@{host}:{server.port}/?{options}"


def status(target, name):
    database = Database.of(target)

    def read():
        with database.session() as session:
            return session.rows(Sql(f"SHOW STATUS LIKE '{name}'"))[0][1]

    return asyncio.run(aio.run(read)) if database.engine.dialect.is_async else read()


def outcome(target):
    """How the server says that it was reached, or else the error's message."""
    try:
        return TLS if status(target, "Ssl_cipher") else PLAIN
    except id3sql.DatabaseError as error:
        assert "hunter2" not in str(error) and "host and port" not in str(error)
        return str(error)


@pytest.mark.parametrize(
    ("options", "by_its_name", "by_another_name"),
    [
        ("", TLS, TLS),
        ("ssl-mode=DISABLED", PLAIN, PLAIN),
        ("ssl=false", PLAIN, PLAIN),
        ("ssl_disabled=true", PLAIN, PLAIN),
        ("ssl-mode=PREFERRED", TLS, TLS),
        ("ssl_disabled=false", TLS, TLS),
        ("ssl-mode=REQUIRED", TLS, TLS),
        ("SSL_MODE=required", TLS, TLS),
        ("ssl=true", TLS, TLS),
        ("ssl_verify_cert=false", TLS, TLS),
        ("ssl-mode=VERIFY_CA&ssl-ca=ca.pem", TLS, TLS),
        ("ssl-mode=REQUIRED&ssl_ca=ca.pem", TLS, TLS),
        ("ssl_ca=ca.pem&ssl_verify_cert=true", TLS, TLS),
        ("ssl_ca=ca.pem&ssl_verify_identity=false", TLS, TLS),
        ("ssl_ca=ca.pem&ssl_check_hostname=0", TLS, TLS),
        ("ssl_ca=ca.pem", TLS, WRONG_HOST),
        ("ssl_ca=ca.pem&ssl=true", TLS, WRONG_HOST),
        ("ssl_ca=ca.pem&ssl_verify_identity=true", TLS, WRONG_HOST),
        ("ssl_ca=ca.pem&ssl_verify_cert=1&ssl_check_hostname=yes", TLS, WRONG_HOST),
        ("ssl_ca=ca.pem&ssl-mode=VERIFY_IDENTITY", TLS, WRONG_HOST),
        ("ssl-mode=VERIFY_CA", WRONG_CA, WRONG_CA),
        ("ssl_verify_identity=true", WRONG_CA, WRONG_CA),
    ],
)
def test_options_mean_what_they_say(server, driver, options, by_its_name, by_another_name):
    assert by_its_name in outcome(url(server, driver, options, user="root"))
    assert by_another_name in outcome(url(server, driver, options, OTHER_HOST, user="root"))


@pytest.mark.usefixtures("system_trusts_the_server")
def test_the_system_is_trusted_only_where_no_ca_is_named(server, driver, tmp_path):
    assert outcome(url(server, driver, "ssl-mode=VERIFY_IDENTITY")) == TLS
    assert WRONG_HOST in outcome(url(server, driver, "ssl_verify_identity=true", OTHER_HOST))
    for more in ("", "ssl_verify_identity=true", "ssl_verify_cert=true", "ssl-mode=REQUIRED"):
        for ca in ("ssl_ca=other.pem", f"ssl_capath={tmp_path}"):
            assert WRONG_CA in outcome(url(server, driver, f"{ca}&{more}"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_a_folder_of_cas(server, driver, tmp_path):
    shutil.copy("ca.pem", tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    assert outcome(url(server, driver, f"ssl_capath={tmp_path}")) == TLS
    assert WRONG_HOST in outcome(url(server, driver, f"ssl_capath={tmp_path}", OTHER_HOST))


def test_client_certificates(server, driver):
    def certified(options):
        return outcome(url(server, driver, f"ssl_ca=ca.pem&{options}", user="certified"))

    assert certified(CLIENT) == TLS
    locked = f"ssl_cert=locked.pem&ssl_key=locked.key&ssl_key_password={KEY_PASSWORD}"
    assert certified(locked) == TLS
    assert "whether the account needs TLS" in certified("")
    for _ in range(10):  # the server's alert races its hanging up
        assert HANDSHAKE in certified("ssl_cert=stranger.pem&ssl_key=stranger.key")


def test_a_client_certificate_alone_verifies_the_server_as_the_driver_would(server):
    assert outcome(url(server, "pymysql", CLIENT)) == TLS
    assert WRONG_CA in outcome(url(server, "asyncmy", CLIENT))
    assert outcome(url(server, "asyncmy", f"{CLIENT}&ssl-mode=REQUIRED")) == TLS


def test_an_option_file_still_names_the_ca(server, driver, tmp_path):
    (tmp_path / "my.cnf").write_text('[client]\nssl-ca = "other.pem"\nssl-cipher\n')
    for options, expected in (("", WRONG_CA), (CLIENT, WRONG_CA), ("ssl_ca=ca.pem", TLS)):
        target = url(server, driver, f"read_default_file={tmp_path}/my.cnf&{options}")
        assert expected in outcome(target)


def test_a_first_login_with_a_password_needs_no_option(server, driver):
    server.execute("FLUSH PRIVILEGES")  # MySQL forgets the logins that it has cached
    assert outcome(url(server, driver)) == TLS


def test_a_server_without_tls(server):
    preferring = [Database(url(server, each, user="root")) for each in ("pymysql", "asyncmy")]
    assert [outcome(each) for each in preferring] == [TLS, TLS]
    with without_tls(server):
        assert [outcome(each) for each in preferring] == [PLAIN, PLAIN]
        for driver in ("pymysql", "asyncmy"):
            assert outcome(url(server, driver, "ssl_disabled=false", user="root")) == PLAIN
            for options in ("ssl-mode=REQUIRED", "ssl=true", "ssl_ca=ca.pem", "ssl_verify_cert=0"):
                # There is no such user, so a login that was sent would be denied.
                found = outcome(url(server, driver, options, user="nobody"))
                assert NO_TLS in found or (driver == "asyncmy" and HANDSHAKE in found)
        aborted = status(preferring[0], "Aborted_connects")
        for each in (*preferring, url(server, "pymysql", user="root")):
            assert outcome(each) == PLAIN
        assert status(preferring[0], "Aborted_connects") == aborted
    assert [outcome(each) for each in preferring * 2][2:] == [TLS, TLS]


def test_a_server_that_requires_tls(server, driver):
    server.execute("SET GLOBAL require_secure_transport = ON")
    try:
        assert outcome(url(server, driver)) == TLS
        refusal = outcome(url(server, driver, "ssl-mode=DISABLED", user="root"))
    finally:
        server.execute("SET GLOBAL require_secure_transport = OFF")
    assert "requires TLS" in refusal or (server.name == "mariadb" and "needs TLS" in refusal)


def test_preferring_tls_loads_the_systems_cas_at_most_once(server, driver, monkeypatch):
    loads = []
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: loads.append(1))
    database = Database(url(server, driver))
    assert [outcome(database) for _ in range(3)] == [TLS] * 3
    assert len(loads) <= 1


def test_an_engine_of_the_users_own_gets_the_same_mend(server):
    assert WRONG_CA in outcome(sa.create_engine(url(server, "pymysql", "ssl_ca=other.pem")))


@pytest.mark.parametrize(
    "server", [pytest.param("mariadb", marks=pytest.mark.mariadb)], indirect=True
)
def test_the_command_line_prints_no_traceback(server):
    done = run_cli("models", "list", "--db", url(server, "pymysql", "ssl_ca=other.pem"))
    assert done.returncode == 1
    assert "ssl_ca" in done.stderr and "Traceback" not in done.stderr


def test_a_closed_port_is_not_blamed_on_tls(driver):
    with pytest.raises(id3sql.DatabaseError, match="host and port"):
        status(f"mysql+{driver}://root@{HOST}:{free_port()}/?ssl=true", "Uptime")


def test_one_url_for_the_source_and_the_store_shares_transactions():
    both = f"mysql://root@{HOST}/shop?ssl_ca=ca.pem"
    assert shares_transactions(Database(both), id3sql.Store(both))


def test_ssl_cipher_limits_the_ciphers():
    cipher = "ECDHE-ECDSA-AES128-GCM-SHA256"
    _, arguments = take_tls_options(sa.make_url(f"mysql+pymysql://{HOST}/?ssl_cipher={cipher}"))
    offered = arguments["ssl"].get_ciphers()
    assert [each["name"] for each in offered if each["protocol"] != "TLSv1.3"] == [cipher]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("ssl=true&ssl_disabled=true", "ssl=true and ssl_disabled=true contradict"),
        ("ssl=false&ssl_disabled=false", "contradict"),
        ("ssl-mode=DISABLED&ssl_ca=ca.pem", "ssl_ca and ssl_mode=DISABLED contradict"),
        (f"ssl-mode=PREFERRED&{CLIENT}", "contradict"),
        ("ssl-mode=VERIFY_CA&ssl_verify_identity=true", "contradict"),
        ("ssl-mode=VERIFY_IDENTITY&ssl_check_hostname=false", "contradict"),
        ("ssl_ca=ca.pem&ssl_verify_cert=false", "contradict"),
        ("ssl_verify_identity=true&ssl_verify_cert=false", "contradict"),
        (f"ssl=false&ssl_key_password={KEY_PASSWORD}", "contradict"),
        ("sslmode=require", "'sslmode' is unknown. Did you mean 'ssl_mode'"),
        ("useSSL=true", "'usessl' is unknown"),
        ("tls_version=TLSv1.3", "'tls_version' is unknown"),
        (f"ssl_key_password{KEY_PASSWORD}", "Follow it with ="),
        ("ssl-mode=on", "Choose from DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY"),
        (f"ssl=true?ssl_key_password={KEY_PASSWORD}", "ssl must be true or false"),
        ("ssl_ca=", "ssl_ca is empty"),
        ("ssl", "ssl is empty"),
        ("ssl=true&ssl=true", "ssl more than once"),
        ("ssl_ca=ca.pem&ssl-ca=other.pem", "ssl_ca more than once"),
        ("ssl_ca=missing.pem", "Cannot read ssl_ca 'missing.pem': No such file"),
        ("ssl_ca=.", "Cannot read ssl_ca '.': Is a directory"),
        ("ssl_ca=a%00b", "Cannot read ssl_ca"),
        ("ssl_capath=ca.pem", "Cannot read ssl_capath 'ca.pem': Not a directory"),
        ("ssl_ca=ca.key", "holds no certificate"),
        ("ssl_key=client.key", "needs its certificate"),
        ("ssl_cert=client.pem", "a pair"),
        ("ssl_cert=client.pem&ssl_key=stranger.key", "a pair"),
        ("ssl_cert=locked.pem&ssl_key=locked.key", "ssl_key_password opens the key"),
        ("ssl_cert=locked.pem&ssl_key=locked.key&ssl_key_password=hunter2", "opens the key"),
        (f"ssl_cert=locked.pem&ssl_key=locked.key;ssl_key_password={KEY_PASSWORD}", "Cannot read"),
        ("ssl_cipher=ROT13", "selects no cipher"),
        ("read_default_file=ca.pem", "cannot be parsed"),
    ],
)
def test_bad_options_are_refused_without_showing_a_password(driver, options, message):
    target = f"mysql+{driver}://root:{PASSWORD}@{HOST}/shop?{options}"
    with pytest.raises(id3sql.UsageError, match=message) as caught:
        Database(target)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_tail_of_a_key_password_is_not_taken_for_the_host():
    with pytest.raises(id3sql.UsageError, match="more than one @"):
        Database(f"mysql://root@{HOST}:3306/shop?ssl_key_password=a@hunter2")


@pytest.mark.postgresql
def test_postgresql_takes_its_own_options(folder):
    key = Path(shutil.copy("server.key", folder / "postgresql.key"))
    settings = ["--ssl=on", f"--ssl-cert-file={folder}/server.pem", f"--ssl-key-file={key}"]
    server = local_server("postgresql", *settings)
    if server.account:
        shutil.chown(key, server.account)

    def encrypted(options, host=HOST):
        with Database(f"{server.url.replace(HOST, host)}?{options}").session() as session:
            return session.value(Sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))

    def refused(options, cause, host=HOST):
        with pytest.raises(id3sql.DatabaseError, match=cause) as caught:
            encrypted(options, host)
        assert "sslmode" in str(caught.value) and "Check the host" not in str(caught.value)

    with server:
        assert encrypted("") and encrypted("sslmode=require") and not encrypted("sslmode=disable")
        assert encrypted("sslmode=verify-full&sslrootcert=ca.pem")
        assert encrypted("sslmode=verify-ca&sslrootcert=ca.pem", OTHER_HOST)
        refused(f"sslmode=verify-full&sslrootcert=ca.pem&hostaddr={HOST}", "match", OTHER_HOST)
        refused("sslmode=verify-ca&sslrootcert=other.pem", "certificate verify failed")
        refused("sslmode=verify-ca&sslrootcert=missing.pem", "does not exist")
        refused("sslmode=REQUIRED", "invalid sslmode")
        server.options = FAST_OPTIONS["postgresql"]
        server.restart()
        refused("sslmode=require", "does not support SSL")
