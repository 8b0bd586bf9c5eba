"""Logins, rights, revocation and TLS over AMQP. The codes and texts are RabbitMQ 4.2.5's."""

import ssl
import subprocess

import pika
import pytest
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker, ConnectionClosedByBroker

# A name has a C, a W or an R for each right that the user "ann" has on it.
LETTERS = ["", "C", "W", "R", "CW", "CR", "WR", "CWR"]
RIGHTS = {"C": "configure", "W": "write", "R": "read"}
LOGIN_REFUSED = "403.*ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN"


def connect(server, user="ann", password="sesame", vhost="/", tls=None):
    host, port = server.amqp.split(":")
    credentials = pika.PlainCredentials(user, password)
    options = tls and pika.SSLOptions(tls, host)
    return pika.BlockingConnection(
        pika.ConnectionParameters(host, int(port), vhost, credentials, ssl_options=options)
    )


def refusal(connection, action):
    """The text with which the action closes its channel, if it does."""
    channel = connection.channel()
    channel.confirm_delivery()
    try:
        action(channel)
    except ChannelClosedByBroker as error:
        return error.reply_code, error.reply_text
    channel.close()
    return None


def denied(right, kind, name):
    text = f"{right} access to {kind} '{name}' in vhost '/' refused for user 'ann'"
    return 403, f"ACCESS_REFUSED - {text}"


def permit(server, configure, write, read, vhost="/"):
    patterns = ["--configure", configure, "--write", write, "--read", read]
    server.cli("permission", "set", "ann", "--vhost", vhost, *patterns)


@pytest.fixture
def guest(server):
    """A channel of guest's, on a server that has ann, and a queue and an exchange of each name."""
    server.cli("user", "add", "ann", "--password-stdin", input="sesame")
    permit(server, "C", "W", "R")
    with connect(server, "guest", "guest") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for letters in LETTERS:
            channel.queue_declare(f"n{letters}", durable=True)
            channel.exchange_declare(f"n{letters}")
        yield channel


def declare_queue(channel, name, dead_letters=None):
    arguments = dead_letters and {"x-dead-letter-exchange": dead_letters}
    channel.queue_declare(name, durable=True, arguments=arguments)


def declare_exchange(channel, name, alternate):
    channel.exchange_declare(name, arguments={"alternate-exchange": alternate})


NEEDS = [
    ("", "queue", lambda it, name: it.queue_declare(name, passive=True)),
    ("", "exchange", lambda it, name: it.exchange_declare(name, passive=True)),
    ("C", "queue", declare_queue),
    ("C", "exchange", lambda it, name: it.exchange_declare(name)),
    ("W", "exchange", lambda it, name: it.basic_publish(name, "", b"")),
    ("R", "queue", lambda it, name: it.basic_get(name)),
    ("R", "queue", lambda it, name: it.basic_consume(name, print)),
    ("R", "queue", lambda it, name: it.queue_purge(name)),
    ("W", "queue", lambda it, name: it.queue_bind(name, "nR")),
    ("R", "exchange", lambda it, name: it.queue_bind("nW", name)),
    ("W", "queue", lambda it, name: it.queue_unbind(name, "nR")),
    ("R", "exchange", lambda it, name: it.queue_unbind("nW", name)),
    ("W", "exchange", lambda it, name: it.exchange_bind(name, "nR")),
    ("R", "exchange", lambda it, name: it.exchange_bind("nW", name)),
    ("W", "exchange", lambda it, name: it.exchange_unbind(name, "nR")),
    ("R", "exchange", lambda it, name: it.exchange_unbind("nW", name)),
    ("W", "exchange", lambda it, name: declare_exchange(it, f"CR for {name}", name)),
    ("W", "exchange", lambda it, name: declare_queue(it, f"CR for {name}", name)),
    ("C", "queue", lambda it, name: it.queue_delete(name)),
    ("C", "exchange", lambda it, name: it.exchange_delete(name)),
    # Now they are gone, which a user without the right must not learn.
    ("C", "queue", lambda it, name: it.queue_delete(name)),
    ("C", "exchange", lambda it, name: it.exchange_delete(name)),
]


def test_each_method_needs_the_right_that_rabbitmq_asks_for(server, guest):
    with connect(server) as ann:
        for row, (letter, kind, action) in enumerate(NEEDS):
            for name in (f"n{letters}" for letters in LETTERS):
                expected = None if letter in name else denied(RIGHTS[letter], kind, name)
                found = refusal(ann, lambda it, action=action, name=name: action(it, name))
                assert found == expected, f"row {row}"


def test_a_refusal_comes_before_any_other_answer(server, guest):
    with connect(server) as ann:
        for action, expected in [
            (lambda it: it.basic_get("gone"), denied("read", "queue", "gone")),
            (lambda it: it.basic_publish("gone", "", b""), denied("write", "exchange", "gone")),
            (lambda it: it.queue_unbind("gone", "nR"), denied("write", "queue", "gone")),
            (lambda it: declare_queue(it, "n", "other"), denied("configure", "queue", "n")),
            (lambda it: it.exchange_declare("n", "topic"), denied("configure", "exchange", "n")),
        ]:
            assert refusal(ann, action) == expected


def test_passing_messages_on_needs_the_read_right_but_only_at_creation(server, guest):
    with connect(server) as ann:
        for kind, declare in [("queue", declare_queue), ("exchange", declare_exchange)]:

            def action(channel, declare=declare):
                declare(channel, "newC", "nW")

            assert refusal(ann, action) == denied("read", kind, "newC")
            action(guest)
            assert refusal(ann, action) is None


def test_the_default_exchange_is_known_as_amq_default(server, guest):
    def publish(channel):
        channel.basic_publish("", "nW", b"")

    with connect(server) as ann:
        assert refusal(ann, publish) == denied("write", "exchange", "amq.default")
        permit(server, "", r"^amq\.default$", "")
        assert refusal(ann, publish) is None


def test_a_transaction_is_no_way_around_a_right(server, guest):
    guest.queue_bind("n", "n", "")
    with connect(server) as ann:
        channel = ann.channel()
        channel.tx_select()
        with pytest.raises(ChannelClosedByBroker, match="write access to exchange 'n'"):
            channel.basic_publish("n", "", b"")
            channel.tx_commit()
    assert guest.queue_declare("n", passive=True).method.message_count == 0


def test_only_an_impersonator_publishes_with_the_user_id_of_another(server, guest):
    def publish_as(user):
        properties = pika.BasicProperties(user_id=user)
        with connect(server) as ann:
            return refusal(ann, lambda it: it.basic_publish("nW", "", b"", properties))

    assert publish_as("ann") is None
    text = "PRECONDITION_FAILED - user_id property set to 'bob' but authenticated user was 'ann'"
    assert publish_as("bob") == (406, text)
    server.cli("user", "set-tags", "ann", "impersonator")
    assert publish_as("bob") is None


def test_a_refused_login_says_no_more_than_rabbitmq_does(server, guest):
    server.cli("vhost", "declare", "closed")
    for attempt, text in [
        ({"password": "wrong"}, LOGIN_REFUSED),
        ({"user": "nobody"}, LOGIN_REFUSED),
        ({"vhost": "closed"}, "530.*NOT_ALLOWED - access to vhost .*closed.* refused for user"),
        ({"vhost": "missing"}, "530.*NOT_ALLOWED - vhost missing not found"),
    ]:
        with pytest.raises(AMQPConnectionError, match=text):
            connect(server, **attempt)


def test_a_new_password_leaves_open_connections_alone(server, guest):
    with connect(server) as ann:
        server.cli("user", "password", "ann", "--password-stdin", input="second")
        with pytest.raises(AMQPConnectionError, match=LOGIN_REFUSED):
            connect(server)
        assert refusal(ann, lambda it: it.basic_get("nR")) is None


def closing(connection):
    with pytest.raises(ConnectionClosedByBroker) as closed:
        connection.sleep(60)
    return closed.value.reply_code, closed.value.reply_text


def test_deleting_a_virtual_host_or_a_user_closes_its_connections(server, guest):
    server.cli("vhost", "declare", "shop")
    permit(server, "", "", "", vhost="shop")
    in_shop, at_home = connect(server, vhost="shop"), connect(server)
    server.cli("vhost", "delete", "shop")
    assert closing(in_shop) == (320, "CONNECTION_FORCED - vhost 'shop' is deleted")
    assert refusal(at_home, lambda it: it.basic_get("nR")) is None
    server.cli("user", "delete", "ann")
    assert closing(at_home) == (320, "CONNECTION_FORCED - user 'ann' is deleted")


# The rest is Leveret's own. RabbitMQ leaves consumers and connections as they are.


def test_a_consumer_that_loses_its_right_is_cancelled_and_its_message_comes_back(server, guest):
    guest.basic_publish("", "nR", b"one")
    ann = connect(server)
    deliveries = ann.channel().consume("nR", inactivity_timeout=60)
    assert next(deliveries)[2] == b"one"
    permit(server, "C", "W", "")
    guest.basic_publish("", "nR", b"two")
    assert next(deliveries, "cancelled") == "cancelled"

    server.cli("permission", "delete", "ann")
    assert closing(ann)[0] == 320
    waiting = guest.consume("nR", inactivity_timeout=60)
    assert {next(waiting)[2], next(waiting)[2]} == {b"one", b"two"}


def test_an_administrator_from_the_environment_replaces_guest(server):
    server.kill()
    server.environment["LEVERET_ADMIN_PASSWORD"] = "sesame"
    server.start()
    with pytest.raises(AMQPConnectionError, match=LOGIN_REFUSED):
        connect(server, "guest", "guest")
    with connect(server, "admin") as admin:
        declare_queue(admin.channel(), "jobs")


def test_tls_carries_large_messages_and_can_require_a_client_certificate(server, tmp_path):
    pem, key = str(tmp_path / "own.pem"), str(tmp_path / "own.key")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=own"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*command.split(), "-out", pem, "-keyout", key], check=True)
    server.kill()
    server.flags = ["--tls-cert", pem, "--tls-key", key, "--tls-client-ca", pem]
    server.start()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(pem)
    for unfit in [None, tls]:
        with pytest.raises((AMQPConnectionError, OSError)):
            connect(server, "guest", "guest", tls=unfit)

    tls.load_cert_chain(pem, key)
    with connect(server, "guest", "guest", tls=tls) as connection:
        channel, body = connection.channel(), bytes(range(256)) * 40_000
        channel.confirm_delivery()
        declare_queue(channel, "jobs")
        channel.basic_publish("", "jobs", body)
        assert channel.basic_get("jobs")[2] == body
