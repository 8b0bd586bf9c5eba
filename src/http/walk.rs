//! Taking a long list from the core in steps, so that no confirm waits long for it.

use super::{threads::give_way, visit::Visit};
use crate::{
    broker::{Caller, Core},
    model::Error,
};

/// The items of one step. They take some tens of microseconds.
pub const STEP: usize = 100;

impl Visit {
    /// Lists one virtual host, or each that the user knows of. `step` goes on after a key.
    pub async fn walk<K, T>(
        &self,
        vhost: Option<&str>,
        step: impl Fn(&Core, &Caller, Option<&K>) -> Result<Step<K, T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let vhosts = self.glance(|core, login| match vhost {
            Some(vhost) => Ok(vec![vhost.into()]),
            None => Ok(core.visible_vhosts(login, None)?.cloned().collect::<Vec<String>>()),
        });
        let mut parts = Vec::new();
        for caller in vhosts.await?.iter().map(|vhost| self.caller(vhost)) {
            let mut after = None;
            loop {
                match self.take_step(|core| step(core, &caller, after.as_ref())).await {
                    Ok(Step { shown, last }) => {
                        parts.push(shown);
                        after = last;
                    }
                    // It was deleted meanwhile, or has nothing of this kind for this user.
                    Err(Error::VirtualHostNotFound(_) | Error::VirtualHostDenied { .. })
                        if vhost.is_none() =>
                    {
                        break;
                    }
                    Err(error) => return Err(error),
                }
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(joined(parts))
    }

    /// What `look` finds for each of `items`, which a walk has shown.
    pub async fn look_up<I, T>(
        &self,
        items: &[I],
        look: impl Fn(&Core, &I) -> T,
    ) -> Result<Vec<T>, Error> {
        let mut parts = Vec::new();
        for some in items.chunks(STEP) {
            let found = self.take_step(|core| Ok(some.iter().map(|it| look(core, it)).collect()));
            parts.push(found.await?);
        }
        Ok(joined(parts))
    }

    async fn take_step<T>(&self, step: impl Fn(&Core) -> Result<T, Error>) -> Result<T, Error> {
        let taken = self.glance(|core, _| Ok(step(core)?)).await;
        give_way().await;
        taken
    }
}

/// A list that grew would be copied under the allocator's lock, which every thread shares.
fn joined<T>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    all.extend(parts.into_iter().flatten());
    all
}

/// A part of a list.
pub struct Step<K, T> {
    shown: Vec<T>,
    /// The key to go on after, unless this is the end.
    last: Option<K>,
}

impl<K, T> Step<K, T> {
    /// Looks at the first [`STEP`] of `rest`, however few of them `show` lets the user see.
    pub fn over<I: Copy>(
        rest: impl Iterator<Item = I>,
        key: impl FnOnce(I) -> K,
        show: impl FnMut(I) -> Option<T>,
    ) -> Self {
        let some = Vec::from_iter(rest.take(STEP));
        let last = some.get(STEP - 1).copied().map(key);
        let mut shown = Vec::with_capacity(some.len());
        shown.extend(some.into_iter().filter_map(show));
        Self { shown, last }
    }
}

impl<T> Step<(), T> {
    pub fn whole(shown: Vec<T>) -> Self {
        Self { shown, last: None }
    }
}
