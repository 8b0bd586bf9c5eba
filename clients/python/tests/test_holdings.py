"""What a real server cannot be made to do on cue."""

from leveret import Job
from leveret._holdings import Holdings
from leveret.v1 import broker_pb2 as pb


def running():
    holdings, job = Holdings(1, 1, lambda job: None), Job(pb.Delivery(receipt=b"r"))
    holdings.take(job)
    return holdings, job


def test_a_settlement_that_a_full_disk_refuses_is_kept_resumed_and_sent_again():
    holdings, job = running()
    holdings.finish(job, pb.Settlement(ack=pb.Ack(result=b"done")))
    request = holdings.next_request()
    holdings.answered(pb.SettleResponse(outcomes=[pb.SETTLE_OUTCOME_DISK_FULL]))
    assert not holdings.unsent and not holdings.is_empty
    assert holdings.resume() == [b"r"]
    assert holdings.next_request() == request
    holdings.answered(pb.SettleResponse(outcomes=[pb.SETTLE_OUTCOME_APPLIED]))
    assert holdings.is_empty


def test_only_the_latest_progress_follows_an_unanswered_report():
    holdings, job = running()
    for done in range(1, 4):
        holdings.report(b"r", pb.Progress(done=done))
    assert [it.progress.done for it in holdings.next_request().settlements] == [1]
    holdings.answered(pb.SettleResponse(outcomes=[pb.SETTLE_OUTCOME_CANCELLED]))
    assert [it.progress.done for it in holdings.next_request().settlements] == [3]
    assert job.cancelled.is_set() and job.cancel_reason == "cancelled"


def test_a_handler_whose_job_is_lost_takes_up_credit_until_it_ends():
    holdings, job = running()
    holdings.stop(b"r", "lease_lost")
    assert holdings.flow == 0
    holdings.finish(job, pb.Settlement(ack=pb.Ack()))
    assert holdings.flow == 1 and holdings.is_empty
