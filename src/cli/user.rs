//! `leveret user`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value as Json, json};

use super::{
    answer,
    output::{Output, Row},
    pages::{PAGE_SIZE, all_pages},
    password::NewPassword,
};
use crate::{
    api::{
        CreateUserRequest, DeleteUserRequest, ListUsersRequest, UpdateUserRequest, User,
        WhoAmIRequest, update_user_request::Tags,
    },
    client::Client,
};

#[derive(Subcommand)]
pub enum UserCommand {
    /// Create a user, who can do nothing until it has a permission
    Add {
        name: String,
        /// Such as "administrator". It can be repeated
        #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
        tags: Vec<String>,
        #[command(flatten)]
        password: NewPassword,
    },
    /// List the users
    List,
    /// Change a user's password. Open connections stay
    Password {
        name: String,
        #[command(flatten)]
        password: NewPassword,
    },
    /// Replace a user's tags. Give none to remove them all
    SetTags {
        name: String,
        #[arg(value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Delete a user with its permissions, and end its consumers and AMQP connections
    Delete { name: String },
    /// Show the user that commands log in as
    Whoami,
}

impl UserCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut access = client.access();
        match self {
            Self::Add { name, tags, password } => {
                let request = CreateUserRequest { password: password.read(&name)?, name, tags };
                let user = answer(access.create_user(request)).await?.user.unwrap_or_default();
                let text = format!(
                    "Created the user {:?}. Give it rights with `leveret permission set`.",
                    user.name
                );
                output.report(text, user.json())
            }
            Self::List => {
                let users = all_pages(async |page_token| {
                    let request = ListUsersRequest { page_size: PAGE_SIZE, page_token };
                    let page = answer(access.list_users(request)).await?;
                    Ok((page.users, page.next_page_token))
                });
                output.list(&users.await?)
            }
            Self::Password { name, password } => {
                let password = Some(password.read(&name)?);
                let request = UpdateUserRequest { name, password, tags: None };
                let user = answer(access.update_user(request)).await?.user.unwrap_or_default();
                output.report(format!("Changed the password of {:?}.", user.name), user.json())
            }
            Self::SetTags { name, tags: names } => {
                let request =
                    UpdateUserRequest { name, password: None, tags: Some(Tags { names }) };
                output.show(&answer(access.update_user(request)).await?.user.unwrap_or_default())
            }
            Self::Delete { name } => {
                answer(access.delete_user(DeleteUserRequest { name: name.clone() })).await?;
                output.report(format!("Deleted the user {name:?}."), json!({ "name": name }))
            }
            Self::Whoami => output
                .show(&answer(access.who_am_i(WhoAmIRequest {})).await?.user.unwrap_or_default()),
        }
    }
}

impl Row for User {
    const COLUMNS: &[&str] = &["NAME", "TAGS"];

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.tags.join(", ")]
    }

    fn json(&self) -> Json {
        json!({ "name": self.name, "tags": self.tags })
    }
}
