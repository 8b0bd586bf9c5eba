"""A Spring Boot application, which is told only the server's address."""

import pytest

LISTENERS = 3


@pytest.fixture
def shop(server, start, java):
    host, port = server.amqp.split(":")
    shop = start(
        *java("spring-boot"), "shop.Shop", SPRING_RABBITMQ_HOST=host, SPRING_RABBITMQ_PORT=port
    )
    shop.wait_for("listening: ", times=LISTENERS)
    return shop


def test_objects_reach_their_listeners_through_topic_and_fanout_exchanges(shop):
    shop.type("paid tea 2", "cancelled jam 1", "recall egg 6")
    assert shop.wait_for("shipping: (.*)\n", times=2) == [
        "Order[item=tea, quantity=2]",
        "Order[item=egg, quantity=6]",
    ]
    assert shop.wait_for("dashboard: (.*)\n") == ["Order[item=egg, quantity=6]"]


def test_a_listener_answers_a_request(shop):
    shop.type("quote tea 4")
    assert shop.wait_for("quote: (.*)\n") == ["100"]


def test_the_application_carries_on_by_itself_after_a_server_restart(server, shop):
    shop.type("recall egg 6", "quote egg 1")
    shop.wait_for("(shipping|dashboard): .*egg", times=2)
    shop.wait_for("quote: 25")

    server.kill()
    shop.wait_for("Restarting Consumer", times=LISTENERS)
    server.start()
    shop.wait_for("listening: ", times=2 * LISTENERS)

    shop.type("paid tea 2", "recall jam 1", "quote tea 4")
    shop.wait_for("shipping: .*tea")
    shop.wait_for("(shipping|dashboard): .*jam", times=2)
    shop.wait_for("quote: 100")
