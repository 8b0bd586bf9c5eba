//! A stock client accepts 4 MiB in one response, and must never be sent more.

use crate::client::*;

const STOCK_LIMIT: u32 = 4 * MIB as u32;

#[tokio::test]
async fn a_backlog_of_large_messages_reaches_a_stock_client_in_responses_that_it_accepts() {
    let (_server, client) = start_with_jobs(&[]).await;
    let messages = [MIB, MIB, MIB, MIB, 4 * MIB - 8 * KIB, 1].map(|bytes| sized("jobs", bytes));
    let are_intact = |deliveries: &[Delivery]| {
        deliveries.iter().map(|delivery| delivery.message.as_ref().unwrap()).eq(&messages)
    };
    client.publish(messages.clone()).await.unwrap();
    let mut consumer = client.consume(subscription("jobs", 100)).await;
    assert!(are_intact(&consumer.take::<6>().await));
    consumer.close().await;
    assert!(are_intact(&client.drain("jobs").await));
}

#[tokio::test]
async fn headers_and_receipts_count_towards_the_size_of_a_response() {
    let (_server, client) = start_with_jobs(&[]).await;
    let headers = table([("padding", text(&"h".repeat(400)))]);
    client.publish(vec![Message { headers, ..message("jobs", "") }; 10_000]).await.unwrap();
    let mut consumer = client.consume(subscription("jobs", 10_000)).await;
    consumer.read_until("all have come", |it| it.deliveries.len() == 10_000).await;
    consumer.close().await;
    assert_eq!(client.drain("jobs").await.len(), 10_000);
}

#[tokio::test]
async fn a_message_too_large_for_a_consumer_is_explained_blocks_nothing_and_is_kept() {
    let (mut server, client) = start_with_jobs(&[]).await;
    let large = sized("jobs", 16 * MIB);
    let messages = [message("jobs", "before"), large.clone(), message("jobs", "after")];
    let ids = client.publish(messages).await.unwrap();
    let mut stock = client.consume(subscription("jobs", 10)).await;
    let small = stock.take::<2>().await;
    assert_eq!(bodies(&small), ["before", "after"]);
    stock.read_until("it is told why", |it| !it.oversized.is_empty()).await;
    stock.settle(small.iter().map(ack)).await;
    let [notice] = std::mem::take(&mut stock.oversized).try_into().unwrap();
    assert_eq!(notice.id, ids[1]);
    assert!(notice.explanation.contains("max_response_bytes"), "{}", notice.explanation);

    let client = crash(&mut server).await;
    let max_response_bytes = notice.needs_response_bytes;
    let subscribe = Subscribe { max_response_bytes, ..subscription("jobs", 1) };
    let [delivery] = client.consume(subscribe).await.take().await;
    assert_eq!((delivery.attempt, delivery.redelivered), (1, false));
    assert!(delivery.message == Some(large));
}

#[tokio::test]
async fn a_pull_is_told_of_a_message_that_is_too_large_and_can_ask_for_it() {
    let (_server, client) = start_with_jobs(&[]).await;
    let ids = client.publish([sized("jobs", 4 * MIB), sized("jobs", 3 * MIB)]).await.unwrap();
    // A limit below the stock one counts as the stock one.
    let request = PullRequest { max_messages: 2, max_response_bytes: 1, ..long_poll("jobs") };
    let response = client.try_pull(request.clone()).await.unwrap();
    assert!(response.deliveries.iter().map(|delivery| delivery.id).eq([ids[1]]));
    let [notice] = response.oversized.try_into().unwrap();
    assert!(notice.id == ids[0] && notice.needs_response_bytes > STOCK_LIMIT);

    let max_response_bytes = notice.needs_response_bytes;
    let mut broker = client.broker().max_decoding_message_size(max_response_bytes as usize);
    let response = broker.pull(PullRequest { max_response_bytes, ..request }).await.unwrap();
    assert_eq!(response.into_inner().deliveries[0].id, ids[0]);
}

#[tokio::test]
async fn a_page_of_bindings_with_large_arguments_ends_early() {
    let (_server, client) = start_with_jobs(&[]).await;
    for number in 0..50 {
        let arguments = table([(&*number.to_string(), text(&"a".repeat(100 * KIB)))]);
        let request = BindRequest { arguments, ..binding("amq.headers", "", "jobs") };
        client.topology().bind(request).await.unwrap();
    }
    let (mut request, mut listed) = (ListBindingsRequest::default(), 0);
    while listed < 50 {
        let page = client.topology().list_bindings(request.clone()).await.unwrap().into_inner();
        assert!(!page.bindings.is_empty());
        listed += page.bindings.len();
        assert_eq!(page.next_page_token.is_empty(), listed == 50);
        request.page_token = page.next_page_token;
    }
}
