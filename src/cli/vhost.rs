//! `leveret vhost`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row},
    pages::{PAGE_SIZE, all_pages},
};
use crate::{
    api::{DeclareVirtualHostRequest, DeleteVirtualHostRequest, ListVirtualHostsRequest},
    client::Client,
};

#[derive(Subcommand)]
pub enum VhostCommand {
    /// Create a virtual host, unless it exists. You get every right in it
    Declare { name: String },
    /// List the virtual hosts
    List,
    /// Delete a virtual host with everything in it
    Delete { name: String },
}

impl VhostCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut topology = client.topology();
        match self {
            Self::Declare { name } => {
                let request = DeclareVirtualHostRequest { name: name.clone() };
                let created = answer(topology.declare_virtual_host(request)).await?.created;
                output.declared("virtual host", VirtualHost(name).json(), created, &[])
            }
            Self::List => {
                let vhosts = all_pages(async |page_token| {
                    let request = ListVirtualHostsRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(topology.list_virtual_hosts(request)).await?;
                    Ok((page.names.into_iter().map(VirtualHost).collect(), page.next_page_token))
                });
                output.list(&vhosts.await?)
            }
            Self::Delete { name } => {
                let request = DeleteVirtualHostRequest { name: name.clone() };
                answer(topology.delete_virtual_host(request)).await?;
                output
                    .report(format!("Deleted the virtual host {name:?}."), json!({ "name": name }))
            }
        }
    }
}

struct VirtualHost(String);

impl Row for VirtualHost {
    const COLUMNS: &[&str] = &["NAME"];

    fn cells(&self) -> Vec<String> {
        vec![self.0.clone()]
    }

    fn json(&self) -> Json {
        json!({ "name": self.0 })
    }
}
