//! Real nginx with the shipped settings, and a long job behind it.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use crate::{
    client::{consume_request::Request, *},
    deploy::{as_admin, shipped, start_with_shipped_settings},
    support::{
        certificates::Authority,
        process::{Port, Process, scratch_folder},
    },
};

pub struct Nginx {
    _process: Process,
    port: Port,
    authority: Authority,
    _folder: TempDir,
}

impl Nginx {
    /// Only the addresses and the certificate of `settings` are changed.
    pub fn before(server: &Server, mut settings: String) -> Self {
        let (port, folder, authority) = (Port::reserve(), scratch_folder(), Authority::new("ours"));
        for (shipped, ours) in [
            ("listen 443", format!("listen {}", port.addr())),
            ("127.0.0.1:50051", server.addr().to_string()),
            ("http://127.0.0.1:15672", format!("http://{}", server.http_addr())),
            ("/etc/nginx/leveret/", authority.path("")),
        ] {
            assert!(settings.contains(shipped), "{shipped}");
            settings = settings.replace(shipped, &ours);
        }
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|module| format!("{module}_temp_path {module};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr warn; events {{}}
             http {{ access_log off; {temp_paths}\n{settings}\n}}"
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
        let mut process = Process::spawn(command, &folder.path().join("log"));
        process.wait_until_ready(|| port.accepts());
        Self { _process: process, port, authority, _folder: folder }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.port.addr())
    }

    pub fn ca_cert(&self) -> String {
        self.authority.path("ca.pem")
    }

    pub async fn client(&self) -> Client {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(self.authority.read("ca.pem")));
        Client::connect(Endpoint::new(self.url()).unwrap().tls_config(tls).unwrap()).await
    }
}

#[tokio::test]
#[ignore = "takes five minutes, and needs nginx on the PATH"]
async fn a_job_held_for_five_minutes_behind_nginx_with_its_default_timeouts_runs_once() {
    let (server, _settings) = start_with_shipped_settings(&[]);
    let direct = as_admin(Client::to(&server).await);
    direct.declare("jobs").await;
    direct.send("jobs", &["answering", "half-closed", "silent"]).await;
    let settings = shipped("nginx.conf");
    let impatient = settings.split_inclusive('\n').filter(|line| !line.contains("_timeout"));
    let nginx = Nginx::before(&server, impatient.collect());

    // With so short a grace, a cut stream would hand its job to the rival at once.
    let worker = Subscribe { grace: millis(BRIEFLY), ..subscription("jobs", 1) };
    let proxied = as_admin(nginx.client().await);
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
