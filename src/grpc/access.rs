//! The `Access` service: users and their permissions.

use tonic::Request;

use super::{
    Service,
    call::{Call, Reply},
    convert::given,
    generated::access_server::Access,
    pages::{page, position},
};
use crate::{
    api::*,
    broker::{Account, UserChanges},
    model::{self, Error},
};

fn user(account: &Account) -> User {
    User { name: account.user.name.clone(), tags: account.user.tags.clone() }
}

fn permission(vhost: &str, permission: &model::Permission) -> Permission {
    let model::Permission { user, configure, write, read } = permission.clone();
    Permission { user, vhost: vhost.into(), configure, write, read }
}

#[tonic::async_trait]
impl Access for Service {
    async fn who_am_i(&self, request: Request<WhoAmIRequest>) -> Reply<WhoAmIResponse> {
        self.run(request, |core, caller, _| {
            let account = core.account_of(&caller.login)?;
            let grant = account.and_then(|account| account.grants.get(&caller.vhost));
            let permission = grant.map(|grant| permission(&caller.vhost, &grant.permission));
            Ok(WhoAmIResponse { user: account.map(user), permission })
        })
        .await
    }

    async fn create_user(&self, request: Request<CreateUserRequest>) -> Reply<CreateUserResponse> {
        let (call, CreateUserRequest { name, password, tags }) = Call::of(request)?;
        let by = &call.caller.login;
        let wanted = model::User { name, password: self.logins.hash(by, &password).await?, tags };
        let created = self.broker.call(|core| {
            core.create_user(by, &wanted)?;
            Ok(user(core.state().account(&wanted.name)?))
        });
        Ok(CreateUserResponse { user: Some(created.await?) }.into())
    }

    async fn update_user(&self, request: Request<UpdateUserRequest>) -> Reply<UpdateUserResponse> {
        let (call, UpdateUserRequest { name, password, tags }) = Call::of(request)?;
        let by = &call.caller.login;
        let password = match password {
            Some(password) => Some(self.logins.hash(by, &password).await?),
            None => None,
        };
        let changes = UserChanges { password, tags: tags.map(|tags| tags.names) };
        let updated = self.broker.call(|core| {
            core.update_user(by, &name, &changes)?;
            Ok(user(core.state().account(&name)?))
        });
        Ok(UpdateUserResponse { user: Some(updated.await?) }.into())
    }

    async fn list_users(&self, request: Request<ListUsersRequest>) -> Reply<ListUsersResponse> {
        self.run(request, |core, caller, request| {
            let after: String = position(&request.page_token)?.unwrap_or_default();
            let accounts = core.accounts(&caller.login)?.starting_at(&after);
            let users = accounts.map(user).filter(|user| user.name != after);
            let (users, next_page_token) = page(users, request.page_size, |user| user.name.clone());
            Ok(ListUsersResponse { users, next_page_token })
        })
        .await
    }

    async fn delete_user(&self, request: Request<DeleteUserRequest>) -> Reply<DeleteUserResponse> {
        self.run(request, |core, caller, request| {
            core.delete_user(&caller.login, &request.name).map(|()| DeleteUserResponse {})
        })
        .await
    }

    async fn set_permission(
        &self,
        request: Request<SetPermissionRequest>,
    ) -> Reply<SetPermissionResponse> {
        self.run(request, |core, caller, request| {
            let missing = || Error::Invalid("the request has no permission".into());
            let Permission { user, vhost, configure, write, read } =
                request.permission.clone().ok_or_else(missing)?;
            let vhost = given(vhost).unwrap_or_else(|| caller.vhost.clone());
            let wanted = model::Permission { user, configure, write, read };
            core.set_permission(&caller.login, &vhost, &wanted)?;
            Ok(SetPermissionResponse { permission: Some(permission(&vhost, &wanted)) })
        })
        .await
    }

    async fn list_permissions(
        &self,
        request: Request<ListPermissionsRequest>,
    ) -> Reply<ListPermissionsResponse> {
        self.run(request, |core, caller, request| {
            let after: Permission = position(&request.page_token)?.unwrap_or_default();
            let user = given(request.user.clone());
            let vhost = given(request.vhost.clone());
            let (user, vhost) = (user.as_deref(), vhost.as_deref());
            let found =
                core.permissions(&caller.login, user, vhost, (&after.user, &after.vhost))?;
            let (permissions, next_page_token) =
                page(found.map(|(vhost, it)| permission(vhost, it)), request.page_size, |last| {
                    Permission {
                        user: last.user.clone(),
                        vhost: last.vhost.clone(),
                        ..Default::default()
                    }
                });
            Ok(ListPermissionsResponse { permissions, next_page_token })
        })
        .await
    }

    async fn delete_permission(
        &self,
        request: Request<DeletePermissionRequest>,
    ) -> Reply<DeletePermissionResponse> {
        self.run(request, |core, caller, request| {
            let vhost = given(request.vhost.clone()).unwrap_or_else(|| caller.vhost.clone());
            let removed = core.delete_permission(&caller.login, &vhost, &request.user)?;
            Ok(DeletePermissionResponse { removed, vhost })
        })
        .await
    }
}
