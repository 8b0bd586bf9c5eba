//! `/api/queues`.

use axum::{
    Json, Router,
    extract::{Path, Query},
    response::Response,
    routing::{delete, get, patch},
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    AnyVhost, NODE, Name, consumers, millis, named,
    rates::{LENGTHS, Range, TRAFFIC},
};
use crate::{
    broker::{History, NewQueue, QueueCounts},
    declarations::{self, Named, arguments::QUEUE_TYPE},
    definitions::settings,
    fields::json::{read_table, write_table},
    http::{
        body::{Body, loose},
        list::{Listing, Row},
        refusal::{Reply, created_if},
        visit::Visit,
        walk::Step,
    },
    model::{Discards, Error, Lifetime, QueueInfo, Tier},
};

struct QueueRow {
    counts: QueueCounts,
    info: QueueInfo,
}

#[derive(Deserialize)]
struct Declaration {
    #[serde(default, deserialize_with = "loose")]
    durable: Option<bool>,
    #[serde(default, deserialize_with = "loose")]
    auto_delete: Option<bool>,
    #[serde(default)]
    arguments: Value,
    /// With this, the defaults are Leveret's own.
    leveret: Option<Own>,
}

#[derive(Deserialize)]
struct Own {
    #[serde(default)]
    settings: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Conditions {
    #[serde(default)]
    pub if_unused: bool,
    #[serde(default)]
    if_empty: bool,
}

pub fn routes() -> Router {
    Router::new()
        .route("/queues", get(list))
        .route("/queues/{vhost}", get(list))
        .route("/queues/{vhost}/{queue}", get(show).put(declare).delete(remove))
        .route("/queues/{vhost}/{queue}/contents", delete(purge))
        .route("/queues/{vhost}/{queue}/settings", patch(update))
}

pub async fn all_queues(visit: &Visit, vhost: Option<&str>) -> Result<Vec<QueueCounts>, Error> {
    let queues = visit.walk(vhost, |core, caller, after: Option<&String>| {
        let sight = core.sight(caller)?;
        let rest = core.state().router(&caller.vhost)?.queues(after.map(String::as_str));
        Ok(Step::over(rest, |(name, _)| name.into(), |(_, id)| core.counts_if_seen(sight, id)))
    });
    queues.await
}

/// `/api/queues/detailed` is RabbitMQ 4's name for the list with every field.
async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    let queues = match all_queues(&visit, named(&vhost)).await {
        Err(Error::VirtualHostNotFound(name)) if name == "detailed" => {
            all_queues(&visit, None).await
        }
        queues => queues,
    };
    let is_counted = |path| count_at(&QueueCounts::default(), path).is_some();
    if !listing.sort_path().is_none_or(|path| path == "name" || is_counted(path)) {
        return listing.reply(rows(&visit, queues?).await?).await;
    }
    let (chosen, paging) = listing.select(queues?, |it| &it.name, count_at).await?;
    Ok(listing.write(rows(&visit, chosen).await?, paging).await)
}

/// Those that have been deleted meanwhile are left out.
async fn rows(visit: &Visit, queues: Vec<QueueCounts>) -> Result<Vec<QueueRow>, Error> {
    let infos = visit.look_up(&queues, |core, queue| core.report_queue(queue.id)).await?;
    let row = |(counts, info): (_, Option<_>)| Some(QueueRow { counts, info: info? });
    Ok(queues.into_iter().zip(infos).filter_map(row).collect())
}

async fn show(
    visit: Visit,
    Path((vhost, name)): Name,
    Query(range): Query<Range>,
    listing: Listing,
) -> Reply {
    let looked = visit.call(&vhost, |core, caller| {
        let counts = core.queue_counts(caller, &name)?;
        let id = counts.id;
        let row = QueueRow { counts, info: core.queue_info(core.state().queue(&vhost, &name)?) };
        let age = core.waiting_since(id)?.map(|since| core.now().moment().since(since));
        Ok((row, age, core.queue_history(id), core.report_consumers(id)))
    });
    let (row, age, history, consumers) = looked.await?;
    let mut queue = view(&row, &range, &history);
    queue["leveret"]["oldest_age"] = age.map(millis).into();
    queue["consumer_details"] = consumers::rows(&visit, consumers).iter().map(Row::json).collect();
    Ok(Json(listing.columns_of(queue)))
}

async fn declare(
    visit: Visit,
    Path((vhost, name)): Name,
    Body(given): Body<Declaration>,
) -> Reply<StatusCode> {
    let lifetime = Lifetime {
        durable: given.durable.unwrap_or(given.leveret.is_some()),
        exclusive: false,
        auto_delete: given.auto_delete.unwrap_or_default(),
    };
    let arguments = read_table("the arguments", &given.arguments)?;
    let Some(own) = given.leveret else {
        let declared = visit.call(&vhost, |core, caller| {
            let is_new = core.state().queue(&vhost, &name).is_err();
            let declared = declarations::declare_queue(core, caller, &name, lifetime, &arguments)?;
            Ok(declared.map(|_| is_new))
        });
        return Ok(created_if(declared.await??));
    };
    let wanted = declarations::wanted_queue(Named::queue(&name, &vhost), lifetime, &arguments)?;
    let (changes, unset) = settings::read(&own.settings)?;
    let wanted = NewQueue {
        settings: wanted.settings.updated(&changes, &unset)?,
        arguments: wanted.arguments.clone().filter(|arguments| !arguments.is_empty()),
        ..wanted
    };
    let declared = visit.call(&vhost, |core, caller| core.declare_queue(caller, &wanted)).await?;
    // A person who fills in a form must not be left to believe that it took hold.
    match declared.differences.first() {
        Some(field) => Err(Error::Mismatch { what: "queue", name, field }.into()),
        None => Ok(created_if(declared.created)),
    }
}

async fn update(
    visit: Visit,
    Path((vhost, name)): Name,
    Body(given): Body<Map<String, Value>>,
) -> Reply<StatusCode> {
    let (changes, unset) = settings::read(&given)?;
    visit.call(&vhost, |core, caller| core.update_queue(caller, &name, &changes, &unset)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn purge(visit: Visit, Path((vhost, name)): Name) -> Reply<StatusCode> {
    visit.call(&vhost, |core, caller| core.purge_queue(caller, &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn remove(
    visit: Visit,
    Path((vhost, name)): Name,
    Query(Conditions { if_unused, if_empty }): Query<Conditions>,
) -> Reply<StatusCode> {
    visit
        .call(&vhost, |core, caller| core.delete_queue(caller, &name, if_unused, if_empty))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

pub fn discards(discards: &Discards) -> [(&'static str, u64); 5] {
    let Discards { expired, overflowed, rejected, dead_lettered, refused } = *discards;
    [
        ("expired", expired),
        ("overflowed", overflowed),
        ("rejected", rejected),
        ("dead_lettered", dead_lettered),
        ("refused", refused),
    ]
}

fn view(QueueRow { counts, info }: &QueueRow, range: &Range, history: &History) -> Value {
    let QueueCounts { vhost, trend, .. } = counts;
    let definition = &info.definition;
    let kind = if definition.is_quorum { "quorum" } else { "classic" };
    let mut arguments = definition.arguments.as_ref().map_or_else(|| json!({}), write_table);
    arguments[QUEUE_TYPE] = kind.into();
    let mut queue = range.lengths(trend, history);
    let rest = json!({
        "name": definition.name,
        "vhost": vhost,
        "node": NODE,
        "type": kind,
        "state": "running",
        "durable": definition.lifetime.durable,
        "auto_delete": definition.lifetime.auto_delete,
        "exclusive": definition.lifetime.exclusive,
        "arguments": arguments,
        "policy": info.policies.name(Tier::Ordinary),
        "operator_policy": info.policies.name(Tier::Operator),
        "effective_policy_definition": write_table(&info.policies.definition()),
        "consumers": counts.consumers,
        "message_bytes_ready": counts.waiting_bytes,
        "message_stats": range.traffic(trend, history),
        "leveret": {
            "delayed": counts.delayed,
            "dead": counts.dead,
            "damaged": info.damaged,
            "paused": counts.is_paused,
            "failed": trend.now.traffic.failed,
            "discarded": Value::from_iter(discards(&counts.discards)),
            "settings": settings::write(&info.settings.with_defaults()),
        },
    });
    if let (Some(queue), Value::Object(mut rest)) = (queue.as_object_mut(), rest) {
        queue.append(&mut rest);
    }
    queue
}

impl Row for QueueRow {
    fn name(&self) -> &str {
        &self.counts.name
    }

    fn json(&self) -> Value {
        view(self, &Range::default(), &History::new())
    }
}

/// What a queue's JSON has at `path`, if its counts are enough to tell.
fn count_at(queue: &QueueCounts, path: &str) -> Option<Value> {
    let rate = path.strip_prefix("message_stats.").and_then(|it| it.strip_suffix("_details.rate"));
    if let Some((_, figure)) = TRAFFIC.iter().find(|(name, _)| Some(*name) == rate) {
        return Some(queue.trend.rate(*figure).into());
    }
    Some(match path {
        "vhost" => queue.vhost.as_str().into(),
        "consumers" => queue.consumers.into(),
        "leveret.delayed" => queue.delayed.into(),
        "leveret.dead" => queue.dead.into(),
        _ => LENGTHS.iter().find(|(name, _)| *name == path)?.1(&queue.trend.now).into(),
    })
}
