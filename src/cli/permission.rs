//! `leveret permission`.

use anyhow::Result;
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row},
    pages::{PAGE_SIZE, all_pages},
};
use crate::{
    api::{DeletePermissionRequest, ListPermissionsRequest, Permission, SetPermissionRequest},
    client::Client,
    model,
};

#[derive(Subcommand)]
pub enum PermissionCommand {
    /// Set what a user may do in a virtual host. A right that is not given is taken away
    Set {
        #[command(flatten)]
        whose: Whose,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// List permissions
    List {
        /// Only those of this user
        #[arg(value_name = "USER")]
        name: Option<String>,
        /// Only those in this virtual host
        #[arg(long)]
        vhost: Option<String>,
    },
    /// Shut a user out of a virtual host, and end its consumers and AMQP connections there
    Delete(Whose),
}

#[derive(clap::Args)]
pub struct Whose {
    #[arg(value_name = "USER")]
    name: String,
    /// The virtual host [default: that of the URL]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    vhost: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Patterns {
    /// Names that it may declare and delete: a regular expression, which may match anywhere
    #[arg(long, value_name = "PATTERN")]
    configure: Option<String>,
    /// Exchanges that it may publish to ("amq.default" is the default one), and what it may bind
    #[arg(long, value_name = "PATTERN")]
    write: Option<String>,
    /// Queues that it may consume and purge, and exchanges that it may bind from
    #[arg(long, value_name = "PATTERN")]
    read: Option<String>,
    /// Every right on every name
    #[arg(long, conflicts_with_all = ["configure", "write", "read"])]
    all: bool,
}

impl PermissionCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut access = client.access();
        match self {
            Self::Set { whose, patterns: Patterns { configure, write, read, all } } => {
                let otherwise = if all { model::Permission::EVERYTHING } else { "" };
                let [configure, write, read] =
                    [configure, write, read].map(|given| given.unwrap_or(otherwise.into()));
                let (user, vhost) = (whose.name, whose.vhost.unwrap_or_default());
                let permission = Some(Permission { user, vhost, configure, write, read });
                let set =
                    answer(access.set_permission(SetPermissionRequest { permission })).await?;
                output.show(&set.permission.unwrap_or_default())
            }
            Self::List { name, vhost } => {
                let user = name.unwrap_or_default();
                let vhost = vhost.unwrap_or_default();
                let permissions = all_pages(async |page_token| {
                    let (user, vhost) = (user.clone(), vhost.clone());
                    let request =
                        ListPermissionsRequest { user, vhost, page_size: PAGE_SIZE, page_token };
                    let page = answer(access.list_permissions(request)).await?;
                    Ok((page.permissions, page.next_page_token))
                });
                output.list(&permissions.await?)
            }
            Self::Delete(Whose { name: user, vhost }) => {
                let request = DeletePermissionRequest {
                    user: user.clone(),
                    vhost: vhost.unwrap_or_default(),
                };
                let deleted = answer(access.delete_permission(request)).await?;
                let (vhost, removed) = (deleted.vhost, deleted.removed);
                let text = if removed {
                    format!("Deleted the permission of {user:?} in {vhost:?}.")
                } else {
                    format!("The user {user:?} had no permission in {vhost:?}.")
                };
                output.report(text, json!({ "user": user, "vhost": vhost, "removed": removed }))
            }
        }
    }
}

impl Row for Permission {
    const COLUMNS: &[&str] = &["USER", "VHOST", "CONFIGURE", "WRITE", "READ"];

    fn cells(&self) -> Vec<String> {
        let patterns = [&self.configure, &self.write, &self.read]
            .map(|pattern| if pattern.is_empty() { "(none)".into() } else { pattern.clone() });
        [self.user.clone(), self.vhost.clone()].into_iter().chain(patterns).collect()
    }

    fn json(&self) -> Json {
        let Self { user, vhost, configure, write, read } = self;
        json!({ "user": user, "vhost": vhost, "configure": configure, "write": write, "read": read })
    }
}
