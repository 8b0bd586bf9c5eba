//! Importing and exporting the catalog. Both take an administrator.

use std::collections::HashSet;

use super::{
    Core, Halt,
    users::{can_administer, can_succeed},
};
use crate::{
    broker::state::Slot,
    model::{
        Definition, Definitions, Destination, Digest, Error, GUEST, Login, RESERVED_PREFIX, Record,
        Summary, User, UserId,
    },
    storage,
};

impl Core {
    /// Adds to `summary`, and changes nothing if that then has a problem. It never deletes.
    pub fn import_definitions(
        &mut self,
        by: &Login,
        wanted: &Definitions,
        mut summary: Summary,
        is_dry_run: bool,
    ) -> Result<Summary, Halt> {
        self.permit_administrator(by)?;
        let importer = (by.id != UserId::SERVER).then_some(&*by.name);
        let in_file = wanted.users.iter().find(|user| Some(&*user.name) == importer);
        // A file that has the importer says what its permissions are.
        let granted = importer.filter(|_| in_file.is_none());
        let records = self.state.import(wanted, granted, self.now.moment(), &mut summary);
        if in_file.is_some_and(|user| !can_administer(user)) && !self.keeps_administrator(wanted) {
            summary.problems.add("the users", Error::LastAdministrator(by.name.to_string()));
        }
        if let Some(user) = in_file {
            self.warn_importer(user, wanted, &mut summary)?;
        }
        let new_queues = summary.created.get("queues").map_or(0, |count| *count as usize);
        if let Err(error) = self.check_room_for_queues(new_queues) {
            summary.problems.add("the queues", error);
        }
        if summary.problems.is_empty() && !is_dry_run && !records.is_empty() {
            self.make_room(records.iter().map(storage::catalog_bytes).sum())?;
            self.change_access(records);
        }
        Ok(summary)
    }

    /// Call it in the command that imports the file, so that both are in one commit.
    pub fn note_start_file(&mut self, digest: Digest) {
        if self.state.start_file() != digest {
            self.record(Record::Defined { definition: Definition::StartFile { digest } });
        }
    }

    /// The whole server, or what is in one virtual host. Exclusive queues are left out.
    pub fn export_definitions(&self, by: &Login, only: Option<&str>) -> Result<Definitions, Error> {
        let accounts = self.accounts(by)?;
        let mut all = Definitions::default();
        if let Some(vhost) = only {
            self.state.router(vhost)?;
        } else {
            for account in accounts.all() {
                all.users.push(account.user.clone());
                for (vhost, grant) in &account.grants {
                    all.permissions.push((vhost.clone(), grant.permission.clone()));
                }
            }
        }
        for vhost in self.state.vhosts(None).filter(|name| only.is_none_or(|only| only == *name)) {
            let router = self.state.router(vhost)?;
            let is_shared = |slot: &&Slot| !slot.definition.lifetime.exclusive;
            let exchanges =
                router.exchanges(Some("")).filter(|it| !it.name.starts_with(RESERVED_PREFIX));
            let slots = router.queues(None).filter_map(|(_, id)| self.state.slot(id));
            let bindings = router.bindings(None).filter(|it| match &it.destination {
                Destination::Queue(name) => self.state.queue(vhost, name).iter().all(is_shared),
                Destination::Exchange(_) => true,
            });
            let schedules = self.state.schedules().within(vhost, "").map(|it| &it.schedule);
            all.vhosts.push((vhost.clone(), Some(self.state.profile(vhost).clone())));
            add(&mut all.policies, vhost, self.state.policies().within(vhost));
            add(&mut all.exchanges, vhost, exchanges);
            add(&mut all.queues, vhost, slots.filter(is_shared).map(|slot| &slot.definition));
            add(&mut all.bindings, vhost, bindings);
            add(&mut all.schedules, vhost, schedules);
        }
        Ok(all)
    }

    /// `user` is what the file makes of whoever imports it.
    fn warn_importer(
        &self,
        user: &User,
        wanted: &Definitions,
        summary: &mut Summary,
    ) -> Result<(), Error> {
        let account = self.state.account(&user.name)?;
        let about = format!("your user {:?}", user.name);
        // Guest's hash differs from one server to the next, and its password does not.
        if account.user.password != user.password && user.name != GUEST {
            summary.notes.add(&about, "its password becomes the one in the file");
        }
        let own = wanted.permissions.iter().filter(|(_, it)| it.user == user.name);
        let entered: HashSet<_> =
            own.map(|(vhost, _)| vhost).chain(account.grants.keys()).collect();
        for (vhost, _) in wanted.vhosts.iter().filter(|(vhost, _)| !entered.contains(vhost)) {
            let note = format!("it has no rights in {vhost:?}; leveret permission set gives them");
            summary.notes.add(&about, note);
        }
        Ok(())
    }

    fn keeps_administrator(&self, wanted: &Definitions) -> bool {
        let mut now =
            self.state.accounts().all().map(|account| &account.user).filter(|it| can_succeed(it));
        wanted.users.iter().any(can_succeed)
            || now.any(|user| wanted.users.iter().all(|other| other.name != user.name))
    }
}

fn add<'a, T: Clone + 'a>(
    to: &mut Vec<(String, T)>,
    vhost: &str,
    all: impl Iterator<Item = &'a T>,
) {
    to.extend(all.map(|one| (vhost.into(), one.clone())));
}
