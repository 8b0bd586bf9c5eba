"""The `tx` class."""

import pytest
from channel import fresh, x
from pika.spec import Basic, Confirm, Tx


@pytest.fixture
def tx(broker):
    channel = broker.channel(confirms=False)
    channel.call(Tx.Select())
    return channel


def test_publishes_appear_at_commit_and_vanish_at_rollback(ch, tx, either_type):
    queue = ch.queue(either_type)
    tx.put(queue, "ab")
    assert tx.ready(queue) == 0
    tx.call(Tx.Commit())
    tx.put(queue, "c")
    tx.call(Tx.Rollback())
    tx.put(queue, "d")
    tx.call(Tx.Commit())
    assert ch.drain(queue) == "abd"


def test_an_empty_transaction_and_a_second_select_change_nothing(ch, tx):
    queue = ch.queue()
    tx.call(Tx.Commit())
    tx.call(Tx.Rollback())
    tx.put(queue, "a")
    tx.call(Tx.Select())
    tx.call(Tx.Commit())
    assert ch.drain(queue) == "a"


def test_an_ack_and_a_publish_commit_together(ch, tx):
    source, target = ch.queue(), ch.queue()
    ch.put(source, "a")
    tx.ack(tx.get(source))
    tx.put(target, "b")
    tx.call(Tx.Commit())
    tx.close()
    assert (ch.drain(source), ch.drain(target)) == ("", "b")


def test_closing_the_channel_rolls_back(ch, tx):
    source, target = ch.queue(), ch.queue()
    ch.put(source, "a")
    tx.ack(tx.get(source))
    tx.put(target, "b")
    tx.close()
    assert ch.get(source).method.redelivered
    assert ch.ready(target) == 0


def test_a_rolled_back_ack_leaves_the_message_held_under_its_tag(ch, tx):
    queue = ch.queue()
    ch.put(queue, "ab")
    first, second = tx.get(queue), tx.get(queue)
    tx.ack(second, multiple=True)
    tx.call(Tx.Rollback())
    assert ch.ready(queue) == 0
    tx.ack(first)
    tx.call(Tx.Commit())
    tx.close()
    assert ch.drain(queue, at_least=1) == "b"


def test_rejections_wait_for_the_commit(ch, tx):
    queue, grave = ch.queue_and_grave()
    ch.put(queue, "ab")
    tx.requeue(tx.get(queue))
    tx.reject(tx.get(queue))
    assert (tx.ready(queue), tx.ready(grave)) == (0, 0)
    tx.call(Tx.Commit())
    assert (ch.drain(queue, at_least=1), ch.drain(grave, at_least=1)) == ("a", "b")


def test_an_ack_frees_prefetch_only_at_the_commit(ch, tx):
    queue = ch.queue()
    ch.put(queue, "ab")
    tx.qos(1)
    tx.consume(queue)
    tx.ack(tx.delivery())
    assert tx.ready(queue) == 1
    tx.call(Tx.Commit())
    assert tx.delivery().body == "b"


def test_a_second_ack_of_a_tag_fails_before_the_commit(ch, tx):
    queue = ch.queue()
    ch.put(queue, "a")
    message = tx.get(queue)
    with tx.refuses(406, "unknown delivery tag 1"):
        tx.ack(message)
        tx.ack(message)
    assert ch.get(queue).body == "a"


def test_recover_passes_over_an_uncommitted_ack(ch, tx):
    queue = ch.queue()
    ch.put(queue, "ab")
    tx.ack(tx.get(queue))
    tx.get(queue)
    tx.call(Basic.Recover(requeue=True))
    assert ch.drain(queue, at_least=1) == "b"


def test_declarations_and_no_ack_gets_are_outside_the_transaction(ch, tx):
    queue = tx.queue()
    ch.put(queue, "a")
    tx.get(queue, no_ack=True)
    tx.call(Tx.Rollback())
    tx.close()
    assert ch.ready(queue) == 0


def test_a_return_waits_for_the_commit_and_precedes_its_answer(ch, tx):
    queue = ch.queue()
    tx.publish("", fresh(), "a", mandatory=True)
    tx.put(queue, "b")
    assert tx.unread() == []
    tx.send(Tx.Commit())
    assert tx.expect(Basic.Return, Tx.CommitOk).body == "a"
    tx.expect(Tx.CommitOk)
    assert ch.drain(queue) == "b"


def test_a_missing_exchange_fails_the_whole_transaction(ch, tx):
    queue = ch.queue()
    with tx.refuses(404):
        tx.put(queue, "a")
        tx.publish(fresh(), "")
        tx.call(Tx.Commit())
    assert ch.ready(queue) == 0


def test_a_full_queue_fails_the_commit(ch, tx):
    tx.put(ch.queue(x(max_length=1, overflow="reject-publish")), "ab")
    with tx.refuses(406):
        tx.call(Tx.Commit())


def test_drop_head_applies_within_a_commit(ch, tx):
    queue, grave = ch.queue_and_grave(x(max_length=2))
    tx.put(queue, "abcd")
    tx.call(Tx.Commit())
    assert (ch.drain(queue), ch.drain(grave, at_least=2)) == ("cd", "ab")


@pytest.mark.parametrize("method", [Tx.Commit(), Tx.Rollback()], ids=["commit", "rollback"])
def test_commit_and_rollback_need_select(ch, method):
    with ch.refuses(406, "channel is not transactional"):
        ch.send(method)


def test_transactions_and_confirms_exclude_each_other(ch, tx):
    with ch.refuses(406, "cannot switch from confirm to tx mode"):
        ch.send(Tx.Select())
    with tx.refuses(406, "cannot switch from tx to confirm mode"):
        tx.send(Confirm.Select())
