//! `leveret exchange`.

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row, features, word},
    pages::{PAGE_SIZE, all_pages},
};
use crate::{
    api::{
        DeclareExchangeRequest, DeleteExchangeRequest, Exchange, ExchangeType, GetExchangeRequest,
        ListExchangesRequest,
    },
    client::Client,
};

#[derive(Subcommand)]
pub enum ExchangeCommand {
    /// Create an exchange, unless it exists
    Declare {
        name: String,
        /// How it matches its bindings
        #[arg(long = "type", value_name = "TYPE", default_value = "direct")]
        kind: Kind,
        /// Lose the exchange and its bindings at a restart
        #[arg(long)]
        transient: bool,
        /// Delete the exchange when the last binding from it goes
        #[arg(long)]
        auto_delete: bool,
        /// Take messages only from other exchanges
        #[arg(long)]
        internal: bool,
        /// Where to send the messages that match no binding
        #[arg(long, value_name = "EXCHANGE")]
        alternate: Option<String>,
        /// Delay each message by the milliseconds in its x-delay header
        #[arg(long)]
        delays: bool,
    },
    /// Show one exchange
    Show { name: String },
    /// List the exchanges
    List,
    /// Delete an exchange with the bindings from it and to it
    Delete {
        name: String,
        /// Refuse if there is a binding from it
        #[arg(long)]
        if_unused: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Direct,
    Fanout,
    Topic,
    Headers,
}

impl From<Kind> for ExchangeType {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Direct => Self::Direct,
            Kind::Fanout => Self::Fanout,
            Kind::Topic => Self::Topic,
            Kind::Headers => Self::Headers,
        }
    }
}

impl ExchangeCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut topology = client.topology();
        match self {
            Self::Declare { name, kind, transient, auto_delete, internal, alternate, delays } => {
                let request = DeclareExchangeRequest {
                    name,
                    r#type: ExchangeType::from(kind).into(),
                    durable: Some(!transient),
                    auto_delete,
                    internal,
                    alternate_exchange: alternate.unwrap_or_default(),
                    delays,
                };
                let response = answer(topology.declare_exchange(request)).await?;
                let exchange = response.exchange.unwrap_or_default().json();
                output.declared(
                    "exchange",
                    exchange,
                    response.created,
                    &response.differing_settings,
                )
            }
            Self::Show { name } => {
                let response = answer(topology.get_exchange(GetExchangeRequest { name })).await?;
                output.show(&response.exchange.unwrap_or_default())
            }
            Self::List => {
                let exchanges = all_pages(async |page_token| {
                    let request = ListExchangesRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(topology.list_exchanges(request)).await?;
                    Ok((page.exchanges, page.next_page_token))
                });
                output.list(&exchanges.await?)
            }
            Self::Delete { name, if_unused } => {
                let request = DeleteExchangeRequest { name: name.clone(), if_unused };
                answer(topology.delete_exchange(request)).await?;
                output.report(format!("Deleted the exchange {name:?}."), json!({ "name": name }))
            }
        }
    }
}

impl Row for Exchange {
    const COLUMNS: &[&str] = &["NAME", "TYPE", "FEATURES", "ALTERNATE", "POLICY", "UNROUTABLE"];

    fn cells(&self) -> Vec<String> {
        vec![
            if self.name.is_empty() { "(default)".into() } else { self.name.clone() },
            type_name(self),
            features(&[
                ("durable", self.durable),
                ("transient", !self.durable),
                ("auto-delete", self.auto_delete),
                ("internal", self.internal),
                ("delays", self.delays),
            ]),
            self.alternate_exchange.clone(),
            self.policy.clone(),
            self.unroutable.to_string(),
        ]
    }

    fn json(&self) -> Json {
        json!({
            "name": self.name,
            "type": type_name(self),
            "durable": self.durable,
            "auto_delete": self.auto_delete,
            "internal": self.internal,
            "alternate_exchange": self.alternate_exchange,
            "delays": self.delays,
            "policy": Some(&self.policy).filter(|it| !it.is_empty()),
            "unroutable": self.unroutable,
        })
    }
}

fn type_name(exchange: &Exchange) -> String {
    word(exchange.r#type().as_str_name(), "EXCHANGE_TYPE_")
}
