"""A server to connect to, from `http[s]://[user[:password]@]host:port[/vhost]` and variables."""

import base64
import os
from pathlib import Path
from typing import TypedDict
from urllib.parse import SplitResult, quote, unquote, urlsplit

import grpc

from .errors import InvalidError

DEFAULT_URL = "http://127.0.0.1:50051"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_OTHER_PROTOCOLS = {5671: "AMQP", 5672: "AMQP", 15672: "HTTP"}


class Credentials(TypedDict, total=False):
    """What a URL does not say. Each defaults to its variable, such as `LEVERET_CA_CERT`."""

    user: str
    password: str
    password_file: str | os.PathLike[str]
    ca_cert: str | os.PathLike[str]
    client_cert: str | os.PathLike[str]
    client_key: str | os.PathLike[str]


class Target:
    def __init__(self, url: str | None, given: Credentials) -> None:
        if unknown := given.keys() - Credentials.__optional_keys__:
            raise TypeError(f"unknown option {min(unknown)!r}")
        settings = {
            name: str(given.get(name) or os.environ.get(f"LEVERET_{name.upper()}", ""))
            for name in Credentials.__optional_keys__
        }
        if given.get("password") and not given.get("password_file"):
            settings["password_file"] = ""
        parts = _split(url or os.environ.get("LEVERET_URL") or DEFAULT_URL)
        host = parts.hostname or ""
        port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self.other_protocol = _OTHER_PROTOCOLS.get(port)
        """What is usually on its port, if that is another of the server's protocols."""
        self.vhost = _decode(parts.path[1:]) or "/"
        self.metadata = (("leveret-vhost", quote(self.vhost, safe="")), *_login(parts, settings))
        self.tls = _tls(parts, settings)


def _bad_url(problem: str) -> InvalidError:
    """It never repeats the URL, which may hold a password."""
    return InvalidError(f"the URL is not valid: {problem}")


def _split(url: str) -> SplitResult:
    scheme, separator, rest = url.strip().partition("://")
    if not separator or scheme.lower() not in _DEFAULT_PORTS:
        raise _bad_url("it does not start with http:// or https://")
    if set(rest.rpartition("@")[0]) & set("/\\?#[]"):
        raise _bad_url(
            "a / in a password must be %2F, ? %3F, # %23, \\ %5C, [ %5B, ] %5D, "
            "and an @ in a virtual host %40"
        )
    if set(rest) & set("?#"):
        raise _bad_url("it has a ? or a #, which in a virtual host are %3F and %23")
    try:
        parts = urlsplit(url.strip())
        if parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass  # Its text quotes the URL.
    raise _bad_url("it has an invalid host or port")


def _decode(text: str | None) -> str:
    try:
        return unquote(text or "", errors="strict")
    except UnicodeError:
        raise _bad_url("it is not UTF-8") from None


def _read(setting: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InvalidError(f"cannot read {setting} {path}: {error.strerror}") from None


def _login(parts: SplitResult, settings: dict[str, str]) -> list[tuple[str, str]]:
    user = _decode(parts.username) or settings["user"]
    if settings["user"] not in ("", user):
        raise InvalidError("the URL has one user, and `user` or LEVERET_USER another")
    password = _decode(parts.password).encode()
    if not password and settings["password_file"]:
        password = _read("password_file", settings["password_file"]).rstrip(b"\r\n")
        if b"\0" in password:
            raise InvalidError("password_file is not UTF-8; it may be UTF-16")
    password = password or os.fsencode(settings["password"].removeprefix("\ufeff").rstrip("\r\n"))
    if not user and not password:
        return []
    if not user:
        raise InvalidError("there is a password but no user; put one in the URL or LEVERET_USER")
    if ":" in user:
        raise InvalidError("a user name cannot have a colon; give the password apart from it")
    if not password:
        raise InvalidError(f"user {user!r} has no password; put it in the URL or LEVERET_PASSWORD")
    return [("authorization", "Basic " + base64.b64encode(f"{user}:".encode() + password).decode())]


def _tls(parts: SplitResult, settings: dict[str, str]) -> grpc.ChannelCredentials | None:
    names = ("ca_cert", "client_key", "client_cert")
    if parts.scheme == "http":
        if any(settings[name] for name in names):
            raise InvalidError(
                "a certificate is given, but the URL starts with http://, which is not encrypted; "
                "use https://"
            )
        return None
    if bool(settings["client_key"]) != bool(settings["client_cert"]):
        raise InvalidError("client_cert and client_key must be given together")
    return grpc.ssl_channel_credentials(*(_read_pem(name, settings[name]) for name in names))


def _read_pem(setting: str, path: str) -> bytes | None:
    if not path:
        return None
    pem = _read(setting, path)
    if b"-----BEGIN " not in pem:
        raise InvalidError(f"{setting} {path} is not a PEM file in UTF-8")
    return pem
