//! `leveret bind`, `leveret unbind` and `leveret binding`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row},
    pages::{PAGE_SIZE, all_pages},
    value::{self, Field},
};
use crate::{
    api::{BindRequest, Binding, ListBindingsRequest, UnbindRequest},
    client::Client,
};

#[derive(Args)]
pub struct BindingArgs {
    /// The exchange that messages come from
    exchange: String,
    /// The queue that they go to
    destination: String,
    /// The routing key or topic pattern to match
    key: Option<String>,
    /// The destination is an exchange
    #[arg(long)]
    to_exchange: bool,
    /// For a headers exchange: a header to match, or x-match=any
    #[arg(short = 'H', long = "header", value_name = value::SYNTAX)]
    arguments: Vec<Field>,
}

#[derive(Subcommand)]
pub enum BindingCommand {
    /// List the bindings
    List {
        /// Only those from this exchange
        #[arg(long)]
        exchange: Option<String>,
        /// Only those to this queue
        #[arg(long)]
        queue: Option<String>,
    },
}

impl BindingArgs {
    pub async fn bind(self, client: &Client, output: Output) -> Result<()> {
        let (ends, binding) = (self.ends(), self.into_binding()?);
        let json = binding.json();
        let Binding { exchange, queue, routing_key, to_exchange, arguments } = binding;
        let request = BindRequest { exchange, queue, routing_key, to_exchange, arguments };
        answer(client.topology().bind(request)).await?;
        output.report(format!("Messages go {ends}."), json)
    }

    pub async fn unbind(self, client: &Client, output: Output) -> Result<()> {
        let ends = self.ends();
        let Binding { exchange, queue, routing_key, to_exchange, arguments } =
            self.into_binding()?;
        let request = UnbindRequest { exchange, queue, routing_key, to_exchange, arguments };
        let removed = answer(client.topology().unbind(request)).await?.removed;
        let verdict = if removed { "Removed the" } else { "There was no such" };
        output.report(format!("{verdict} binding {ends}."), json!({ "removed": removed }))
    }

    fn ends(&self) -> String {
        let noun = if self.to_exchange { "exchange" } else { "queue" };
        format!("from the exchange {:?} to the {noun} {:?}", self.exchange, self.destination)
    }

    fn into_binding(self) -> Result<Binding> {
        let mut binding = Binding {
            exchange: self.exchange,
            routing_key: self.key.unwrap_or_default(),
            arguments: value::table(self.arguments)?,
            ..Binding::default()
        };
        if self.to_exchange {
            binding.to_exchange = self.destination;
        } else {
            binding.queue = self.destination;
        }
        Ok(binding)
    }
}

impl BindingCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self::List { exchange, queue } = self;
        let bindings = all_pages(async |page_token| {
            let request = ListBindingsRequest {
                exchange: exchange.clone().unwrap_or_default(),
                queue: queue.clone().unwrap_or_default(),
                page_size: PAGE_SIZE,
                page_token,
            };
            let page = answer(client.topology().list_bindings(request)).await?;
            Ok((page.bindings, page.next_page_token))
        });
        output.list(&bindings.await?)
    }
}

impl Row for Binding {
    const COLUMNS: &[&str] = &["EXCHANGE", "TO", "DESTINATION", "KEY", "HEADERS"];

    fn cells(&self) -> Vec<String> {
        let (noun, destination) = if self.queue.is_empty() {
            ("exchange", &self.to_exchange)
        } else {
            ("queue", &self.queue)
        };
        let headers = self.arguments.iter().map(|(name, to)| format!("{name}={}", value::json(to)));
        vec![
            self.exchange.clone(),
            noun.into(),
            destination.clone(),
            self.routing_key.clone(),
            headers.collect::<Vec<_>>().join(" "),
        ]
    }

    fn json(&self) -> Json {
        json!({
            "exchange": self.exchange,
            "queue": self.queue,
            "to_exchange": self.to_exchange,
            "routing_key": self.routing_key,
            "arguments": value::table_json(&self.arguments),
        })
    }
}
