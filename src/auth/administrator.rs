//! The administrator that the environment names: the first one, or the way back in.

use super::Logins;
use crate::{
    broker::UserChanges,
    model::{ADMINISTRATOR, DEFAULT_VHOST, Error, GUEST, Login, Permission, User},
};

impl Logins {
    /// Makes `name` an administrator with this password, and deletes guest.
    pub async fn appoint_administrator(&self, name: &str, password: &str) -> Result<(), Error> {
        if name == GUEST {
            return Err(Error::Invalid("the administrator needs a name other than guest".into()));
        }
        let server = Login::server();
        let hash = self.hash(&server, password).await?;
        let appointed = self.broker().call(|core| {
            let known = core.state().accounts().named(name).map(|known| known.user.tags.clone());
            let tags = [known.clone().unwrap_or_default(), vec![ADMINISTRATOR.into()]].concat();
            if known.is_some() {
                let changes = UserChanges { password: Some(hash.clone()), tags: Some(tags) };
                core.update_user(&server, name, &changes)?;
            } else {
                let user = User { name: name.into(), password: hash.clone(), tags };
                core.create_user(&server, &user)?;
                core.set_permission(&server, DEFAULT_VHOST, &Permission::full(name))?;
            }
            if core.state().account(GUEST).is_ok() {
                core.delete_user(&server, GUEST)?;
            }
            Ok(())
        });
        appointed.await?;
        tracing::info!(user = name, "the environment has set an administrator, and guest is off");
        Ok(())
    }
}
