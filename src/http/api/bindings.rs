//! `/api/bindings`, and the bindings of one queue or exchange.

use axum::{
    Json, Router,
    extract::Path,
    response::{IntoResponse, Response},
    routing::get,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use http::{StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::form_urlencoded::byte_serialize;

use super::{AnyVhost, Name, all_queues, exchange_in_path, named};
use crate::{
    broker::BindingFilter,
    definitions::topology,
    fields::json::{read_table, write_table},
    http::{
        body::Body,
        list::{Listing, Row},
        refusal::{Refusal, Reply},
        visit::Visit,
        walk::Step,
    },
    model::{Binding, Destination, Error},
};

/// Of the digest that tells bindings with one key apart.
const DIGEST_BYTES: usize = 9;

struct BindingRow {
    vhost: String,
    binding: Binding,
}

#[derive(Deserialize)]
struct Ends {
    vhost: String,
    source: String,
    kind: Kind,
    destination: String,
    #[serde(default)]
    properties_key: String,
}

#[derive(Deserialize)]
enum Kind {
    #[serde(rename = "q")]
    Queue,
    #[serde(rename = "e")]
    Exchange,
}

#[derive(Deserialize)]
struct Wanted {
    #[serde(default)]
    routing_key: String,
    #[serde(default)]
    arguments: Value,
}

pub fn routes() -> Router {
    let pair = "/bindings/{vhost}/e/{source}/{kind}/{destination}";
    Router::new()
        .route("/bindings", get(list))
        .route("/bindings/{vhost}", get(list))
        .route(pair, get(between).post(bind))
        .route(&format!("{pair}/{{properties_key}}"), get(show).delete(unbind))
        .route("/queues/{vhost}/{queue}/bindings", get(to_queue))
        .route("/exchanges/{vhost}/{exchange}/bindings/source", get(from_exchange))
        .route("/exchanges/{vhost}/{exchange}/bindings/destination", get(to_exchange))
}

async fn list(visit: Visit, vhost: AnyVhost, listing: Listing) -> Reply<Response> {
    listing.reply(find(&visit, named(&vhost), BindingFilter::default()).await?).await
}

async fn between(visit: Visit, Path(ends): Path<Ends>, listing: Listing) -> Reply<Response> {
    listing.reply(find(&visit, Some(&ends.vhost), ends.filter()).await?).await
}

async fn to_queue(visit: Visit, Path((vhost, name)): Name, listing: Listing) -> Reply<Response> {
    let filter = BindingFilter { source: None, destination: Some(Destination::Queue(name)) };
    listing.reply(find(&visit, Some(&vhost), filter).await?).await
}

async fn to_exchange(visit: Visit, Path((vhost, name)): Name, listing: Listing) -> Reply<Response> {
    let destination = Some(Destination::Exchange(exchange_in_path(&name).into()));
    let filter = BindingFilter { source: None, destination };
    listing.reply(find(&visit, Some(&vhost), filter).await?).await
}

async fn from_exchange(
    visit: Visit,
    Path((vhost, name)): Name,
    listing: Listing,
) -> Reply<Response> {
    let filter = BindingFilter { source: Some(exchange_in_path(&name).into()), destination: None };
    listing.reply(find(&visit, Some(&vhost), filter).await?).await
}

async fn show(visit: Visit, Path(ends): Path<Ends>) -> Reply {
    Ok(Json(find_one(&visit, &ends).await?.json()))
}

async fn bind(
    visit: Visit,
    Path(ends): Path<Ends>,
    Body(wanted): Body<Wanted>,
) -> Reply<impl IntoResponse> {
    let binding = Binding {
        source: exchange_in_path(&ends.source).into(),
        destination: ends.destination(),
        key: wanted.routing_key,
        arguments: read_table("the arguments", &wanted.arguments)?,
    };
    visit.call(&ends.vhost, |core, caller| core.bind(caller, &binding)).await?;
    let [destination, key] = [&ends.destination, &properties_key(&binding)].map(|part| {
        let kept = const { &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~') };
        utf8_percent_encode(part, kept).to_string()
    });
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("{destination}/{key}"))]))
}

async fn unbind(visit: Visit, Path(ends): Path<Ends>) -> Reply<StatusCode> {
    let BindingRow { vhost, binding } = find_one(&visit, &ends).await?;
    visit.call(&vhost, |core, caller| core.unbind(caller, &binding)).await?;
    Ok(StatusCode::NO_CONTENT)
}

impl Ends {
    fn destination(&self) -> Destination {
        match self.kind {
            Kind::Queue => Destination::Queue(self.destination.clone()),
            Kind::Exchange => Destination::Exchange(exchange_in_path(&self.destination).into()),
        }
    }

    fn filter(&self) -> BindingFilter {
        let source = Some(exchange_in_path(&self.source).into());
        BindingFilter { source, destination: Some(self.destination()) }
    }
}

/// Some tools give the routing key as it is, in place of the key that the list has.
async fn find_one(visit: &Visit, ends: &Ends) -> Reply<BindingRow> {
    let mut rows = find(visit, Some(&ends.vhost), ends.filter()).await?;
    let wanted = &ends.properties_key;
    let position =
        rows.iter().position(|row| properties_key(&row.binding) == *wanted).or_else(|| {
            rows.iter()
                .position(|row| row.binding.key == *wanted && row.binding.arguments.is_empty())
        });
    position
        .map(|at| rows.swap_remove(at))
        .ok_or_else(|| Refusal::not_found("there is no such binding"))
}

/// As in RabbitMQ, the default exchange is listed as bound to each queue by its name.
async fn find(
    visit: &Visit,
    vhost: Option<&str>,
    filter: BindingFilter,
) -> Result<Vec<BindingRow>, Error> {
    let declared = visit.walk(vhost, |core, caller, after| {
        let sight = core.sight(caller)?;
        sight.check_filter(&filter)?;
        let rest = core.state().bindings(&caller.vhost, &filter, after)?;
        Ok(Step::over(rest, Binding::clone, |binding| {
            let row = || BindingRow { vhost: caller.vhost.clone(), binding: binding.clone() };
            sight.sees_binding(binding).then(row)
        }))
    });
    let declared = declared.await?;
    let queues = match (filter.source.as_deref(), &filter.destination, vhost) {
        (None | Some(""), Some(Destination::Queue(name)), Some(vhost)) => {
            vec![(vhost.into(), name.clone())]
        }
        (None | Some(""), None, _) => {
            let all = all_queues(visit, vhost).await?.into_iter();
            all.map(|queue| (queue.vhost, queue.name)).collect()
        }
        _ => Vec::new(),
    };
    let implicit = queues.into_iter().map(|(vhost, key): (String, String)| {
        let destination = Destination::Queue(key.clone());
        let binding = Binding { source: String::new(), destination, key, arguments: Vec::new() };
        BindingRow { vhost, binding }
    });
    Ok(implicit.chain(declared).collect())
}

/// What names a binding between two given ends, in a path.
fn properties_key(Binding { key, arguments, .. }: &Binding) -> String {
    let key = byte_serialize(key.as_bytes()).collect::<String>().replace('*', "%2A");
    match (key.is_empty(), arguments.is_empty()) {
        (true, true) => "~".into(),
        (false, true) => key,
        (_, false) => {
            let mut encoded = Vec::new();
            crate::fields::table::write(arguments, &mut encoded);
            format!("{key}~{}", BASE64.encode(&Sha256::digest(encoded)[..DIGEST_BYTES]))
        }
    }
}

impl Row for BindingRow {
    fn name(&self) -> &str {
        let (Destination::Queue(name) | Destination::Exchange(name)) = &self.binding.destination;
        name
    }

    fn json(&self) -> Value {
        let Self { vhost, binding } = self;
        let mut json = topology::write_binding(vhost, binding);
        // Here they are plain, as tools expect; only an export must keep their types.
        json["arguments"] = write_table(&binding.arguments);
        json["properties_key"] = properties_key(binding).into();
        json
    }
}
