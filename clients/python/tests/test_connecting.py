import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import leveret
from leveret._target import Target
from leveret.v1.access_pb2 import WhoAmIRequest
from leveret.v1.access_pb2_grpc import AccessStub
from leveret.v1.jobs_pb2 import CountJobsRequest
from leveret.v1.jobs_pb2_grpc import JobsStub

COUNT = CountJobsRequest(queue="jobs")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:50051", "does not start with http://"),
        ("amqp://me:secret@localhost", "does not start with http://"),
        ("http://me:1/secret@localhost", "%2F"),
        ("http://me:secret#@localhost", "%23"),
        ("http://me:[secret]@localhost", "%5B"),
        ("http://me:secret", "invalid host or port"),
        ("http://localhost:99999", "invalid host or port"),
        ("http://me:secret%FF@localhost", "UTF-8"),
        ("http://me@localhost", "has no password"),
        ("http://:secret@localhost", "no user"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause_and_without_its_password(url, cause):
    with pytest.raises(leveret.InvalidError, match=cause) as raised:
        leveret.Client(url)
    assert "secret" not in "".join(traceback.format_exception(raised.value, limit=0))


def test_a_certificate_is_refused_without_https_or_if_it_is_not_pem(tmp_path):
    (tmp_path / "ca").write_text("nonsense")
    with pytest.raises(leveret.InvalidError, match="not encrypted"):
        leveret.Client("http://localhost", ca_cert=tmp_path / "ca")
    with pytest.raises(leveret.InvalidError, match="not a PEM file"):
        leveret.Client("https://localhost", ca_cert=tmp_path / "ca")


def test_stubs_log_in_with_a_password_file_however_it_was_saved(leveret_server, tmp_path):
    leveret_server.cli("user", "add", "ann", "--password-stdin", input="sécret")
    for text in ["sécret", "sécret\n", "\ufeffsécret\r\n"]:
        (tmp_path / "password").write_bytes(text.encode())
        with leveret.Client(user="ann", password_file=tmp_path / "password") as client:
            assert AccessStub(client.channel).WhoAmI(WhoAmIRequest()).user.name == "ann"


def test_calls_give_up_on_a_server_that_stays_down(leveret_server):
    leveret_server.kill()
    with leveret.Client(timeout=0.3) as client:
        with pytest.raises(leveret.UnavailableError, match=leveret_server.grpc):
            client.declare_queue("jobs")
        with pytest.raises(leveret.UnavailableError, match=leveret_server.grpc):
            client.subscribe("amq.topic", "#", print)
        with pytest.raises(leveret.TimedOutError):
            client.request("jobs", "hi", timeout=0.1)


def test_closing_ends_what_waits_and_refuses_what_follows(client, until):
    job = client.enqueue("jobs", "idle")
    with ThreadPoolExecutor() as threads:
        waiting = [threads.submit(client.wait, job), threads.submit(client.request, "jobs", "hi")]
        until(lambda: JobsStub(client.channel).CountJobs(COUNT).waiting == 2)
        client.close()
        kinds = [type(it.exception()) for it in waiting]
        assert kinds == [leveret.ClosedError, leveret.OutcomeUnknownError]
    for call in [lambda: client.enqueue("jobs", ""), lambda: client.get(job)]:
        with pytest.raises(leveret.ClosedError):
            call()


@pytest.mark.parametrize(("port", "protocol"), [(5672, "AMQP"), (15672, "HTTP"), (50051, None)])
def test_the_ports_of_other_protocols_are_known(port, protocol):
    assert Target(f"http://localhost:{port}", {}).other_protocol == protocol
