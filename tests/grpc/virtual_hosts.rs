//! Virtual hosts keep their queues, exchanges and receipts apart.

use crate::client::*;

async fn declare(client: &Client, name: &str) -> bool {
    let request = DeclareVirtualHostRequest { name: name.into() };
    client.topology().declare_virtual_host(request).await.unwrap().into_inner().created
}

#[tokio::test]
async fn the_same_names_mean_different_things_in_each_virtual_host() {
    let (mut server, root) = start_with_jobs(&["root"]).await;
    assert!(declare(&root, "café/1").await);
    assert!(!declare(&root, "café/1").await);
    let inside = |root: &Client| root.with(VHOST_METADATA, "caf%C3%A9%2F1");
    let cafe = inside(&root);
    cafe.assert_no_queue("jobs").await;
    cafe.declare("jobs").await;
    cafe.bind("amq.fanout", "", "jobs").await;
    cafe.publish([routed("amq.fanout", "", "cafe")]).await.unwrap();

    let root = crash(&mut server).await;
    assert_unroutable(root.publish([routed("amq.fanout", "", "")]).await);
    let delivery = inside(&root).pull("jobs").await;
    assert_eq!(body(&delivery), "cafe");
    assert_eq!(root.settle([ack(&delivery)]).await, [Invalid]);
    assert_eq!(inside(&root).settle([ack(&delivery)]).await, [Applied]);
    assert_eq!(bodies(&root.with(VHOST_METADATA, "%2F").drain("jobs").await), ["root"]);
}

#[tokio::test]
async fn virtual_hosts_are_listed_by_name_in_pages() {
    let (_server, client) = start().await;
    declare(&client, "b").await;
    declare(&client, "a").await;
    let page = async |page_token| {
        let request = ListVirtualHostsRequest { page_size: 2, page_token };
        client.topology().list_virtual_hosts(request).await.unwrap().into_inner()
    };
    let first = page(String::new()).await;
    assert_eq!(first.names, ["/", "a"]);
    let last = page(first.next_page_token).await;
    assert_eq!((last.names, last.next_page_token.as_str()), (vec!["b".to_owned()], ""));
}

#[tokio::test]
async fn a_deleted_virtual_host_takes_everything_in_it() {
    let (mut server, root) = start().await;
    declare(&root, "shop").await;
    let shop = root.with(VHOST_METADATA, "shop");
    shop.declare("jobs").await;
    shop.send("jobs", &["a", "b"]).await;
    let mut consumer = shop.consume(subscription("jobs", 1)).await;
    let request = DeleteVirtualHostRequest { name: "shop".into() };
    root.topology().delete_virtual_host(request).await.unwrap();
    assert_refused(consumer.end().await, Code::NotFound, "QUEUE_DELETED");

    let root = crash(&mut server).await;
    let shop = root.with(VHOST_METADATA, "shop");
    assert_refused(shop.try_declare(queue("jobs")).await, Code::NotFound, "VHOST_NOT_FOUND");
    assert_refused(shop.publish([message("jobs", "")]).await, Code::NotFound, "VHOST_NOT_FOUND");
    assert!(declare(&root, "shop").await);
    shop.assert_no_queue("jobs").await;
}
