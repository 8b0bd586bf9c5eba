//! Users and their permissions. Each user's password is its name backwards, with a mark.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use leveret::api::*;
use tonic::Status;

use super::Client;

pub const EVERYTHING: [&str; 3] = [".*"; 3];

pub fn password_of(user: &str) -> String {
    user.chars().rev().chain(":é!".chars()).collect()
}

impl Client {
    /// The same connection, with these credentials on each call.
    pub fn trying(&self, user: &str, password: &str) -> Self {
        self.with(
            "authorization",
            &format!("Basic {}", BASE64.encode(format!("{user}:{password}"))),
        )
    }

    pub fn acting_as(&self, user: &str) -> Self {
        self.trying(user, &password_of(user))
    }

    pub async fn try_add_user(
        &self,
        name: &str,
        password: &str,
        tags: &[&str],
    ) -> Result<(), Status> {
        let tags = tags.iter().map(|tag| tag.to_string()).collect();
        let request = CreateUserRequest { name: name.into(), password: password.into(), tags };
        self.access().create_user(request).await.map(drop)
    }

    /// Returns the same connection, acting as the new user.
    pub async fn add_user(&self, name: &str, tags: &[&str], patterns: [&str; 3]) -> Self {
        self.try_add_user(name, &password_of(name), tags).await.unwrap();
        self.permit(name, patterns).await.unwrap();
        self.acting_as(name)
    }

    /// Sets the configure, write and read patterns in this client's virtual host.
    pub async fn permit(&self, user: &str, patterns: [&str; 3]) -> Result<(), Status> {
        let [configure, write, read] = patterns.map(Into::into);
        let permission =
            Permission { user: user.into(), vhost: String::new(), configure, write, read };
        self.access()
            .set_permission(SetPermissionRequest { permission: Some(permission) })
            .await
            .map(drop)
    }

    pub async fn set_password(&self, name: &str, password: &str) -> Result<(), Status> {
        let request =
            UpdateUserRequest { name: name.into(), password: Some(password.into()), tags: None };
        self.access().update_user(request).await.map(drop)
    }

    pub async fn set_tags(&self, name: &str, tags: &[&str]) -> Result<(), Status> {
        let tags =
            update_user_request::Tags { names: tags.iter().map(|tag| tag.to_string()).collect() };
        let request = UpdateUserRequest { name: name.into(), password: None, tags: Some(tags) };
        self.access().update_user(request).await.map(drop)
    }

    pub async fn delete_user(&self, name: &str) -> Result<(), Status> {
        self.access().delete_user(DeleteUserRequest { name: name.into() }).await.map(drop)
    }

    pub async fn whoami(&self) -> Result<String, Status> {
        Ok(self.access().who_am_i(WhoAmIRequest {}).await?.into_inner().user.unwrap().name)
    }

    /// Each permission's user and virtual host, fetched one to a page.
    pub async fn permissions(&self) -> Vec<String> {
        let (mut all, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = ListPermissionsRequest { page_size: 1, page_token, ..Default::default() };
            let page = self.access().list_permissions(request).await.unwrap().into_inner();
            all.extend(page.permissions.iter().map(|it| format!("{} in {}", it.user, it.vhost)));
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return all;
            }
        }
    }
}
