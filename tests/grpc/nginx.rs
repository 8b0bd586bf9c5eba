//! A long job behind a proxy that cuts silent streams.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use tonic::transport::Endpoint;

use crate::{
    client::{consume_request::Request, *},
    support::process::{Port, Process, scratch_folder},
};

#[tokio::test]
#[ignore = "takes five minutes, and needs nginx on the PATH"]
async fn a_job_held_for_five_minutes_behind_nginx_with_its_default_timeouts_runs_once() {
    let (server, direct) = start_with_jobs(&["answering", "half-closed", "silent"]).await;
    let (port, folder) = (Port::reserve(), scratch_folder());
    let (listen, upstream) = (port.addr(), server.addr());
    let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|module| format!("{module}_temp_path {module};"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr info; events {{}}
         http {{
             access_log off; {temp_paths}
             server {{ listen {listen} http2; location / {{ grpc_pass grpc://{upstream}; }} }}
         }}"
    );
    fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let mut command = Command::new("nginx");
    command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf"]);
    let mut nginx = Process::spawn(command, &folder.path().join("log"));
    nginx.wait_until_ready(|| port.accepts());

    // With so short a grace, a cut stream would hand its job to the rival at once.
    let worker = Subscribe { grace: millis(BRIEFLY), ..subscription("jobs", 1) };
    let proxied = Client::connect(Endpoint::new(format!("http://{listen}")).unwrap()).await;
    let mut answering = proxied.consume(worker.clone()).await;
    let [first] = answering.take().await;
    let mut half_closed = proxied.consume(worker.clone()).await;
    half_closed.call.half_close();
    let [second] = half_closed.take().await;
    let mut silent = proxied.consume(worker).await;
    let [third] = silent.take().await;
    let mut rival = direct.consume(subscription("jobs", 3)).await;

    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(5 * 60) {
        tokio::join!(answering.heartbeat(), half_closed.heartbeat(), silent.heartbeat());
        answering.send(Request::Heartbeat(Heartbeat {}));
    }
    assert_eq!(answering.settle([ack(&first)]).await, [Applied]);
    assert_eq!(proxied.settle([ack(&second)]).await, [Applied]);
    assert_eq!(silent.settle([ack(&third)]).await, [Applied]);
    rival.close().await;
    assert_eq!(rival.deliveries, []);
    assert_eq!(direct.counts("jobs").await, (0, 0));
}
