//! The `pipeline` workload through topic and headers exchanges, with few bindings and with many.

use std::rc::Rc;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use leveret::{
    api::BindRequest,
    bench::{Driver, Preset, drive},
    client::Client,
};

use crate::{
    common::{
        figures::Figure::{self, *},
        system::Setup,
    },
    exchange::{ExchangeProducer, Route},
    load::{custom, new_queue},
    trial::{Goal::*, Trial},
};

const FEW: u64 = 10;
const BINDS_AT_ONCE: usize = 200;

/// The binding with this number, and a route that matches no other.
type Pair = fn(u64) -> (BindRequest, Route);

pub async fn run(trial: &mut Trial) -> Result<()> {
    for (kind, many, pair) in [("topic", 100_000, topic as Pair), ("headers", 1_000, headers)] {
        let what = |count| format!("{kind}, {} bindings", Count(count));
        let many = trial.scale.of(many).max(FEW + 1);
        let with_few = rate(trial, kind, FEW, pair).await?;
        trial.record(what(FEW), with_few);
        let with_many = rate(trial, kind, many, pair).await?;
        trial.record(what(many), with_many).against(what(FEW)).goal(RatioAtLeast(0.5));
    }
    Ok(())
}

async fn rate(trial: &Trial, kind: &str, bindings: u64, pair: Pair) -> Result<Figure> {
    let running = trial.system.start(Setup::Plain)?;
    let base = running.endpoint.connect().await?;
    let (exchange, queue) = (format!("amq.{kind}"), new_queue(&base).await?);
    let (requests, routes): (Vec<_>, Vec<_>) = (0..bindings).map(pair).unzip();
    let client = Client::connect(&running.leveret().url()).await?;
    let bind = async |request| {
        let request = BindRequest { exchange: exchange.clone(), queue: queue.clone(), ..request };
        client.topology().bind(request).await.map(drop)
    };
    let binds = stream::iter(requests).map(bind);
    binds.buffer_unordered(BINDS_AT_ONCE).try_collect::<()>().await?;

    let routes: Rc<[Route]> = routes.into();
    let driver = custom(
        &base,
        async |_| ExchangeProducer::connect(&running.endpoint, &exchange, routes.clone()).await,
        async |queue, prefetch| base.consumer(queue, prefetch).await,
    );
    let report = drive(&driver, &[queue], Preset::Pipeline.workload(), trial.duration).await?;
    Ok(PerSecond(report.rate))
}

fn topic(number: u64) -> (BindRequest, Route) {
    let (region, shop) = (format!("region{:02}", number % 97), format!("shop{number:06}"));
    let key = format!("{region}.{shop}.order.paid");
    let routing_key = match number % 4 {
        0 => key.clone(),
        1 => format!("{region}.{shop}.*.paid"),
        2 => format!("*.{shop}.order.*"),
        _ => format!("{region}.{shop}.#"),
    };
    (BindRequest { routing_key, ..Default::default() }, Route::new(key, Vec::new()))
}

fn headers(number: u64) -> (BindRequest, Route) {
    let shop = format!("shop{number:06}");
    let (mode, event) =
        if number.is_multiple_of(2) { ("all", "paid") } else { ("any", "recalled") };
    let arguments = [("x-match", mode), ("shop", &shop), ("event", event)];
    let arguments = arguments.map(|(name, text)| (name.into(), text.into())).into();
    let route = Route::new(String::new(), vec![("shop", shop), ("event", "paid".into())]);
    (BindRequest { arguments, ..Default::default() }, route)
}
