"""TLS on MySQL: a URL's options become one of MySQL's modes, and that an `ssl.SSLContext`.

The drivers and SQLAlchemy each read these options in their own way, so none of them sees any.
"""

import configparser
import os
import re
import ssl
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

from pymysql.constants import CLIENT
from pymysql.optionfile import Parser
from sqlalchemy import URL, Dialect, Engine, event

from id3sql.errors import UsageError, did_you_mean


class Mode(IntEnum):
    DISABLED = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_IDENTITY = 4


DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY = Mode

# Each option allows a range of modes: the weakest and the strictest, for true and for false.
_SWITCHES = {
    "ssl": ((REQUIRED, VERIFY_IDENTITY), (DISABLED, DISABLED)),
    "ssl_disabled": ((DISABLED, DISABLED), (PREFERRED, VERIFY_IDENTITY)),
    "ssl_verify_cert": ((VERIFY_CA, VERIFY_IDENTITY), (DISABLED, REQUIRED)),
    "ssl_verify_identity": ((VERIFY_IDENTITY, VERIFY_IDENTITY), (DISABLED, VERIFY_CA)),
    "ssl_check_hostname": ((VERIFY_IDENTITY, VERIFY_IDENTITY), (DISABLED, VERIFY_CA)),
}
_CA_OPTIONS = ("ssl_ca", "ssl_capath")
_CLIENT_OPTIONS = ("ssl_cert", "ssl_key", "ssl_key_password", "ssl_cipher")
_OPTIONS = ("ssl_mode", *_SWITCHES, *_CA_OPTIONS, *_CLIENT_OPTIONS)
_TRUE = ("true", "yes", "on", "1", "t", "y")
_FALSE = ("false", "no", "off", "0", "f", "n")

# The arguments that turn TLS off. Other drivers read the URL's options themselves.
_PLAIN_TEXT: dict[str, dict[str, Any]] = {
    "pymysql": {"ssl_disabled": True},
    "asyncmy": {"ssl": False},
}

_CANNOT_CONNECT, _GONE_AWAY, _LOST, _TLS_ERROR = 2003, 2006, 2013, 2026
# The first pattern that a driver's message matches gives the cause and the mend.
_FAILURES = {
    "doesn't support|WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE": (
        "The server does not offer TLS. Turn TLS on there, or do without it: ssl-mode=DISABLED."
    ),
    "(Hostname|IP address) mismatch": (
        "The server's TLS certificate is for another host{}. Connect by a name that is in it,"
        " or check only who signed it: ssl-mode=VERIFY_CA."
    ),
    "has expired|not yet valid": (
        "The server's TLS certificate is out of date{}. Renew it, or correct this machine's clock."
    ),
    "CERTIFICATE_VERIFY_FAILED": (
        "The server's TLS certificate is not trusted{}. Name the CA that signed it in ssl_ca."
    ),
    "": (
        "The TLS handshake failed{}. Check that the server accepts any ssl_cert and ssl_cipher"
        " that you gave, and TLS 1.2 or later."
    ),
}


def take_tls_options(url: URL) -> tuple[URL, dict[str, Any]]:
    """The URL without its TLS options, and the driver's arguments that stand for them.

    No argument stands for PREFERRED, which `negotiate_tls` provides.
    """
    driver = url.get_driver_name()
    if driver not in _PLAIN_TEXT:
        return url, {}
    given = {key: value for key, value in url.query.items() if re.search("(?i)ssl|tls", key)}
    url, options = url.difference_update_query(given), _parse(given)
    if not options or _mode(options, driver) is not DISABLED:
        options = _option_file(url) | options
    mode = _mode(options, driver)
    if mode is PREFERRED:
        return url, {}
    return url, _PLAIN_TEXT[driver] if mode is DISABLED else {"ssl": _context(mode, options)}


def negotiate_tls(engine: Engine) -> None:
    """Make an Engine built from `take_tls_options` prefer TLS where it has no TLS argument."""
    if engine.driver not in _PLAIN_TEXT:
        return
    offered: bool | None = None

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Dialect, _record: Any, _args: Any, arguments: dict[str, Any]) -> Any:
        nonlocal offered
        if "ssl" in arguments or "ssl_disabled" in arguments:
            return _connect(dialect, arguments)
        try:
            connection = _connect_preferring_tls(dialect, arguments, offered)
        except dialect.loaded_dbapi.Error:
            offered = None  # the server may have begun to require TLS
            raise
        offered = bool(dialect.get_driver_connection(connection).server_capabilities & CLIENT.SSL)
        return connection


def read_tls_error(code: int, message: str) -> tuple[int, str] | None:
    """The code, and the cause and mend, of a driver's error if TLS is what failed."""
    if code != _TLS_ERROR and not (code == _CANNOT_CONNECT and "[SSL" in message):
        return None
    text = next(text for pattern, text in _FAILURES.items() if re.search(pattern, message))
    reason = re.search(r"\[SSL.*?\] (?:certificate verify failed: )?(.*?)\.? \(_ssl", message)
    return _TLS_ERROR, text.format(f" ({reason[1] if reason else message})")


def _connect_preferring_tls(
    dialect: Dialect, arguments: dict[str, Any], offered: bool | None
) -> Any:
    """`offered` is whether the server offered TLS to the last connection.

    A driver that is given a context insists on TLS. Given none, asyncmy uses plain text, and
    PyMySQL prefers TLS but first spends 20 ms on loading CAs that it does not use.
    """
    if offered is False:
        return _connect(dialect, arguments | _PLAIN_TEXT[dialect.driver])
    # Servers log a handshake that fails and count it against the host, so PyMySQL does not guess.
    if offered or dialect.driver == "asyncmy":
        try:
            return _connect(dialect, arguments | {"ssl": _context(PREFERRED, {})})
        except dialect.loaded_dbapi.OperationalError as error:
            if error.args[0] != _TLS_ERROR:
                raise
    return _connect(dialect, arguments)


def _connect(dialect: Dialect, arguments: dict[str, Any]) -> Any:
    """Gives every failed handshake one code, which the drivers do not."""
    try:
        return dialect.connect(**arguments)
    except dialect.loaded_dbapi.OperationalError as error:
        code, message = error.args[0], str(error.args[-1])
        # A server that refuses the client's certificate may hang up before its alert is read.
        hung_up = code == _GONE_AWAY or isinstance(error.__cause__, ConnectionResetError)
        hung_up |= code == _LOST and "[Errno " in message  # asyncmy keeps only the error's text
        if arguments.get("ssl") and (hung_up or "[SSL" in message):
            raise dialect.loaded_dbapi.OperationalError(_TLS_ERROR, message) from None
        raise


def _parse(given: Mapping[str, str | tuple[str, ...]]) -> dict[str, str]:
    options = {}
    for key, value in given.items():
        name = key.lower().replace("-", "_")
        if name not in _OPTIONS:
            # With its = mistyped, a password is part of the name.
            name = re.split(r"(?<=password)|\W", name)[0]
            raise UsageError(f"The URL's TLS option {name!r} is unknown. {_offer(name)}")
        if name in options or not isinstance(value, str):
            raise UsageError(f"The URL has {name} more than once. Give it once.")
        if not value and name != "ssl_key_password":
            raise UsageError(f"The URL's {name} is empty. Give it a value, or leave it out.")
        options[name] = value
    return options


def _offer(name: str) -> str:
    return "Follow it with = and its value." if name in _OPTIONS else did_you_mean(name, _OPTIONS)


def _option_file(url: URL) -> dict[str, str]:
    """The TLS options that the driver would read from my.cnf, if it were given no context."""
    path, group = (url.query.get(f"read_default_{part}") for part in ("file", "group"))
    if not path and not group:
        return {}
    path = path or ("c:\\my.ini" if sys.platform == "win32" else "/etc/my.cnf")
    section, parser = str(group or "client"), Parser()
    try:
        parser.read(Path(str(path)).expanduser())
    except (configparser.Error, UnicodeError):  # the error quotes a line, perhaps the password's
        raise UsageError(
            "The file in read_default_file cannot be parsed."
            " Keep to [group] and name=value lines, with each name once in a group."
        ) from None
    keys = {
        name: name.replace("key_password", "password") for name in _CA_OPTIONS + _CLIENT_OPTIONS
    }
    found = dict(parser.items(section)) if parser.has_section(section) else {}
    return {
        name: parser.get(section, key)
        for name, key in keys.items()
        if found.get(key.replace("_", "-"))
    }


def _mode(options: Mapping[str, str], driver: str) -> Mode:
    """The mode that all of the options allow, and that is nearest to their default."""
    if not options:
        return PREFERRED
    has_ca = any(name in options for name in _CA_OPTIONS)
    ranges = dict(_range(name, value, has_ca) for name, value in options.items())
    floor = max(ranges, key=lambda option: ranges[option][0])
    ceiling = min(ranges, key=lambda option: ranges[option][1])
    weakest, strictest = ranges[floor][0], ranges[ceiling][1]
    if weakest > strictest:
        raise UsageError(f"The TLS options {floor} and {ceiling} contradict each other. Drop one.")
    # By itself, asyncmy verifies the server whenever it is given one of these.
    verifies = driver == "asyncmy" and options.keys() & {*_CLIENT_OPTIONS, "ssl_check_hostname"}
    if options.keys() == {"ssl_disabled"}:
        default = PREFERRED
    elif (has_ca or verifies) and "ssl_verify_cert" not in options:
        default = VERIFY_IDENTITY
    else:
        default = REQUIRED
    return min(max(default, weakest), strictest)


def _range(name: str, value: str, has_ca: bool) -> tuple[str, tuple[Mode, Mode]]:
    """The option as a message may show it, and the weakest and strictest mode that it allows."""
    if name == "ssl_mode":
        mode = Mode.__members__.get(value.upper().replace("-", "_"))
        if mode is None:
            modes = ", ".join(Mode.__members__)
            raise UsageError(f"The URL's ssl_mode is not a mode. Choose from {modes}.")
        meant = VERIFY_CA if mode is REQUIRED and has_ca else mode  # a CA is never ignored
        return f"{name}={mode.name}", (meant, meant)
    if name in _SWITCHES:
        if value.lower() not in _TRUE + _FALSE:
            raise UsageError(f"The URL's {name} must be true or false.")
        if_true, if_false = _SWITCHES[name]
        return f"{name}={value}", if_true if value.lower() in _TRUE else if_false
    return name, (VERIFY_CA if name in _CA_OPTIONS else REQUIRED, VERIFY_IDENTITY)


def _context(mode: Mode, options: Mapping[str, str]) -> ssl.SSLContext:
    # Not create_default_context, whose strict checks refuse the certificates that MySQL makes.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode is VERIFY_IDENTITY
    context.verify_mode = ssl.CERT_REQUIRED if mode >= VERIFY_CA else ssl.CERT_NONE
    ca, capath, cert, key = (_path(options, name) for name in (*_CA_OPTIONS, "ssl_cert", "ssl_key"))
    if ca or capath:
        with _or_refuse("The file in ssl_ca holds no certificate. Give one in PEM format."):
            context.load_verify_locations(ca, capath)
    elif mode >= VERIFY_CA:
        context.load_default_certs()
    if cert:
        with _or_refuse(
            "Cannot load the client's certificate and key. Check that ssl_cert and ssl_key are a"
            " pair in PEM format, and that ssl_key_password opens the key if it is encrypted."
        ):
            # With None for a password, OpenSSL would prompt for one.
            context.load_cert_chain(cert, key, options.get("ssl_key_password", ""))
    elif key or "ssl_key_password" in options:
        raise UsageError("A TLS key needs its certificate. Name that file in ssl_cert.")
    if "ssl_cipher" in options:
        with _or_refuse("ssl_cipher selects no cipher. Choose from `openssl ciphers -s -tls1_2`."):
            context.set_ciphers(options["ssl_cipher"])
    return context


def _path(options: Mapping[str, str], name: str) -> str | None:
    if name not in options:
        return None
    path = os.path.expanduser(options[name])  # noqa: PTH111 (Path raises for an unknown user)
    try:
        with os.scandir(path) if name == "ssl_capath" else Path(path).open("rb"):
            return path
    except (OSError, ValueError) as error:
        # After a mistyped &, the next option is part of the path, and may be a password.
        shown = re.sub("=.*", "=…", path, flags=re.DOTALL)
        reason = getattr(error, "strerror", error)
        raise UsageError(
            f"Cannot read {name} {shown!r}: {reason}. Check the path and its permissions."
        ) from None


@contextmanager
def _or_refuse(message: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError):
        raise UsageError(message) from None
