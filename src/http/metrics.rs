//! `/metrics`, for Prometheus. `docs/operations.md` says what to make of them.

use std::{fmt, time::Duration};

use axum::{Router, response::IntoResponse, routing::get};
use http::{header, request::Parts};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeLabelSet, MetricEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType,
    registry::Registry,
};

use super::{
    Arrival,
    api::{ExchangeRow, all_exchanges, all_queues, discards},
    host::Health,
    refusal::Reply,
    threads::{aside, give_way, share_core},
    visit::Visit,
    walk::STEP,
};
use crate::{
    broker::{QueueCounts, meters::Histogram},
    model::{Error, Now},
};

/// For reading the oldest jobs of queues that are not in memory. A later scrape reads the rest.
const READING_TIME: Duration = Duration::from_millis(50);
/// Of one queue's lines: how many there are, and about how long each is besides its labels.
const QUEUE_LINES: usize = 17;
const LINE_BYTES: usize = 80;

type OfQueue = (&'static str, &'static str, fn(&QueueCounts) -> u64);

const QUEUE_GAUGES: [OfQueue; 3] = [
    ("queue_waiting_bytes", "Bytes in the bodies of waiting jobs.", |it| it.waiting_bytes),
    ("queue_consumers", "Consumers and streams.", |it| it.consumers as u64),
    ("queue_paused", "1 if it is paused.", |it| it.is_paused.into()),
];
const QUEUE_COUNTERS: [OfQueue; 4] = [
    ("queue_published", "Messages that arrived.", |it| it.trend.now.traffic.published),
    ("queue_delivered", "Deliveries, repeated ones too.", |it| it.trend.now.traffic.delivered),
    ("queue_acked", "Jobs that were acked.", |it| it.trend.now.traffic.acked),
    ("queue_failed", "Attempts that failed or were lost.", |it| it.trend.now.traffic.failed),
];

struct Scrape {
    now: Now,
    health: Health,
    queues: Vec<QueueCounts>,
    exchanges: Vec<ExchangeRow>,
    /// Each with its name and its meaning.
    gauges: Vec<(&'static str, &'static str, u64)>,
    refused_connections: u64,
}

pub fn routes() -> Router {
    Router::new().route("/metrics", get(scrape))
}

/// As over gRPC, a request without credentials is guest's.
async fn scrape(request: Parts) -> Reply<impl IntoResponse> {
    let arrival = Arrival::of(&request);
    let login = arrival.service.logins.login_request(&request, arrival.peer).await?;
    let scrape = Scrape::take(&arrival.visit(login)).await?;
    let text = aside(|| scrape.into_text()).await;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

impl Scrape {
    async fn take(visit: &Visit) -> Result<Self, Error> {
        let health = visit.health().await?;
        let mut queues = all_queues(visit, None).await?;
        _ = tokio::time::timeout(READING_TIME, read_oldest(visit, &mut queues)).await;
        let exchanges = all_exchanges(visit, None).await?;
        let (now, held) = visit.glance(|core, _| Ok((core.now(), core.state().held()))).await?;
        let (broker, seats) = (&visit.service.broker, &visit.service.seats);
        let channels = broker.clients().all().iter().map(|it| it.facts().channels.len()).sum();
        let counts = [
            ("connections", "Open gRPC and AMQP connections.", seats.taken()),
            ("connections_limit", "The most that are admitted.", seats.limit()),
            ("channels", "Open AMQP channels.", channels),
            ("queues", "Queues in all virtual hosts.", queues.len()),
            ("queues_limit", "The most that can be declared.", broker.limits().queues),
            ("held", "Deliveries that are not settled.", held),
            ("held_limit", "Past this, each consumer gets only one.", broker.limits().held),
        ];
        let mut gauges = Vec::from(counts.map(|(name, help, count)| (name, help, count as u64)));
        gauges.extend([
            ("uptime_seconds", "Time since the start.", now.uptime.0.as_secs()),
            ("disk_used_bytes", "What the data folder takes.", health.disk_bytes),
            ("disk_room_bytes", "What publishers may still add.", health.vitals.disk_room),
        ]);
        gauges.extend(health.memory_bytes.map(|it| ("memory_bytes", "Resident memory.", it)));
        Ok(Self { now, health, queues, exchanges, gauges, refused_connections: seats.refused() })
    }

    fn into_text(self) -> String {
        // Text that grew would be copied under the allocator's lock, which every thread shares.
        let line_bytes = |it: &QueueCounts| LINE_BYTES + it.vhost.len() + it.name.len();
        let mut text =
            String::with_capacity(QUEUE_LINES * self.queues.iter().map(line_bytes).sum::<usize>());
        let mut registry = Registry::with_prefix("leveret");
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }

    fn encode_queues(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let each =
            || self.queues.iter().inspect(|_| share_core()).map(|queue| (labels_of(queue), queue));
        let help = "Jobs, by state.";
        let mut depths = out.encode_descriptor("queue_jobs", help, None, MetricType::Gauge)?;
        for ([vhost, queue], counts) in each() {
            for (state, count) in [
                ("waiting", counts.trend.now.waiting),
                ("delayed", counts.delayed),
                ("running", counts.trend.now.held),
                ("dead", counts.dead),
            ] {
                depths.encode_family(&[vhost, queue, ("state", state)])?.encode_gauge(&count)?;
            }
        }
        let name = "queue_oldest_age_seconds";
        let help = "How long its oldest job has been waiting.";
        let mut ages = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (labels, queue) in each() {
            let since =
                queue.waiting_since.or((queue.trend.now.waiting == 0).then(|| self.now.moment()));
            if let Some(age) = since.map(|since| self.now.moment().since(since)) {
                ages.encode_family(&labels)?.encode_gauge(&age.as_secs_f64())?;
            }
        }
        for (name, help, figure) in QUEUE_GAUGES {
            let mut all = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
            each().try_for_each(|(labels, it)| {
                all.encode_family(&labels)?.encode_gauge(&figure(it))
            })?;
        }
        for (name, help, figure) in QUEUE_COUNTERS {
            let mut all = out.encode_descriptor(name, help, None, MetricType::Counter)?;
            each().try_for_each(|(labels, it)| count(&mut all, &labels, figure(it)))?;
        }
        let help = "Messages that a rule of the queue dropped, passed on or turned away.";
        let mut all = out.encode_descriptor("queue_discarded", help, None, MetricType::Counter)?;
        for ([vhost, queue], counts) in each() {
            for (reason, total) in discards(&counts.discards) {
                count(&mut all, &[vhost, queue, ("reason", reason)], total)?;
            }
        }
        Ok(())
    }
}

/// In a random order, so that a scrape which runs out of time does not always miss the same ones.
async fn read_oldest(visit: &Visit, queues: &mut [QueueCounts]) {
    let is_unknown = |it: &&mut QueueCounts| it.trend.now.waiting > 0 && it.waiting_since.is_none();
    let mut unknown: Vec<_> = queues.iter_mut().filter(is_unknown).collect();
    fastrand::shuffle(&mut unknown);
    for (position, queue) in unknown.into_iter().enumerate() {
        let since = visit.glance(|core, _| core.waiting_since(queue.id)).await;
        queue.waiting_since = since.unwrap_or_default();
        if position % (STEP / 4) == 0 {
            give_way().await;
        }
    }
}

fn labels_of(queue: &QueueCounts) -> [(&'static str, &str); 2] {
    [("vhost", &queue.vhost), ("queue", &queue.name)]
}

fn count(family: &mut MetricEncoder, labels: &impl EncodeLabelSet, total: u64) -> fmt::Result {
    family.encode_family(labels)?.encode_counter::<NoLabelSet, _, u64>(&total, None)
}

fn histogram(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    times: &Histogram,
) -> fmt::Result {
    let buckets = Vec::from_iter(times.buckets());
    out.encode_descriptor(name, help, None, MetricType::Histogram)?.encode_histogram::<NoLabelSet>(
        times.seconds(),
        times.count(),
        &buckets,
        None,
    )
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (out, vitals) = (&mut out, &self.health.vitals);
        for (name, help, value) in &self.gauges {
            out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(value)?;
        }
        let help = "Connections that were over the limit.";
        out.encode_descriptor("connections_refused", help, None, MetricType::Counter)?
            .encode_counter::<NoLabelSet, _, u64>(&self.refused_connections, None)?;
        let help = "1 while the alarm is raised.";
        let mut alarms = out.encode_descriptor("alarm", help, None, MetricType::Gauge)?;
        for (name, is_raised, _) in vitals.alarms.all() {
            alarms.encode_family(&[("name", name)])?.encode_gauge(&u64::from(is_raised))?;
        }
        let times = &vitals.times;
        histogram(
            out,
            "wait_seconds",
            "From when a job could run to its first delivery.",
            &times.wait,
        )?;
        histogram(out, "run_seconds", "From a delivery to its ack or its failure.", &times.run)?;
        histogram(out, "sync_seconds", "Writing and syncing one commit.", &times.sync)?;
        let help = "Messages that no queue took, and that were dropped or returned.";
        let mut all =
            out.encode_descriptor("exchange_unroutable", help, None, MetricType::Counter)?;
        for ExchangeRow { vhost, exchange, unroutable, .. } in &self.exchanges {
            count(&mut all, &[("vhost", vhost), ("exchange", &exchange.name)], *unroutable)?;
        }
        self.encode_queues(out)
    }
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrape").finish_non_exhaustive()
    }
}
