//! What becomes of each kind of entry.
//!
//! What would weaken security or leave messages behind, if it were ignored, is a problem, and
//! refuses the file. Anything else is a note.

use serde_json::Value as Json;

use super::Reader;
use crate::{
    broker::GENERATED_PREFIX,
    declarations::arguments::ALTERNATE_EXCHANGE,
    definitions::{
        access::{self, Secret},
        entry::{Entry, invalid},
        policy, schedule, topology,
    },
    model::{Destination, Error, Lifetime, PasswordHash, Permission, RESERVED_PREFIX, Tier, User},
};

/// RabbitMQ publishes its own logs, traces and events to the exchanges that start so.
const RABBITMQS_OWN: &str = "amq.rabbitmq.";
/// They describe the cluster that the file came from.
const CLUSTER_PARAMETERS: [&str; 4] =
    ["cluster_name", "cluster_tags", "internal_cluster_id", "imported_definition_hash_value"];

impl Reader {
    pub fn vhost(&mut self, entry: Entry) -> Result<(), Error> {
        let metadata = entry.object("metadata")?;
        if metadata.map_or(Ok(false), |it| it.flag("protected_from_deletion", false))? {
            self.note("its protection from deletion is ignored");
        }
        self.add_vhost(entry.required("name")?, access::read_profile(entry)?);
        Ok(())
    }

    pub fn user(&mut self, entry: Entry) -> Result<(), Error> {
        let name = entry.required("name")?.into();
        let tags = entry.tags()?.unwrap_or_default();
        let users = &mut self.reading.definitions.users;
        users.push(User { name, password: PasswordHash::None, tags });
        let index = users.len() - 1;
        match access::read_secret(entry, &self.version)? {
            Some(Secret::Hash(hash)) => users[index].password = hash,
            Some(Secret::Password(password)) => self.reading.passwords.push((index, password)),
            None => {}
        }
        self.limits(entry.object("limits")?)
    }

    /// A negative limit is none.
    fn limits(&mut self, limits: Option<Entry>) -> Result<(), Error> {
        let Some(Entry(limits)) = limits else { return Ok(()) };
        for (name, value) in limits.iter().filter(|(_, value)| value.as_i64() >= Some(0)) {
            if *value == 0 {
                return invalid(format!(
                    "{name:?} is 0, which shuts clients out, and Leveret has no such limit; \
                     remove the limit and the permissions"
                ));
            }
            self.note(format_args!("{name:?} is ignored, since Leveret's limits are server-wide"));
        }
        Ok(())
    }

    pub fn permission(&mut self, entry: Entry) -> Result<(), Error> {
        let permission = access::read_permission(entry, entry.required("user")?)?;
        self.reading.definitions.permissions.push((entry.required("vhost")?.into(), permission));
        Ok(())
    }

    pub fn topic_permission(&mut self, entry: Entry) -> Result<(), Error> {
        let allows_all = |key| entry.required(key) == Ok(Permission::EVERYTHING);
        if allows_all("write") && allows_all("read") {
            return Ok(());
        }
        invalid(
            "Leveret has no topic permissions, and without this one the user could use every routing key",
        )
    }

    pub fn global_parameter(&mut self, entry: Entry) -> Result<(), Error> {
        if !CLUSTER_PARAMETERS.contains(&entry.required("name")?) {
            self.note("ignored, since Leveret has no global parameters");
        }
        Ok(())
    }

    pub fn parameter(&mut self, entry: Entry) -> Result<(), Error> {
        let vhost = self.vhost_of(entry)?;
        match entry.required("component")? {
            "operator_policy" => {
                let terms = Entry::of(entry.get("value").unwrap_or(&Json::Null))?;
                let policy = policy::read(terms, Tier::Operator, entry.required("name")?)?;
                self.reading.definitions.policies.push((vhost, policy));
            }
            "vhost-limits" => self.limits(entry.object("value")?)?,
            // An upstream does nothing until a policy uses it, and such a policy is refused.
            "federation-upstream" | "federation-upstream-set" => {
                self.note("ignored, since Leveret has no federation");
            }
            "shovel" => {
                return invalid("Leveret has no shovels, so its messages would not be moved");
            }
            _ => return invalid("Leveret does not have this component"),
        }
        Ok(())
    }

    pub fn policy(&mut self, entry: Entry) -> Result<(), Error> {
        let (vhost, name) = (self.vhost_of(entry)?, entry.required("name")?);
        self.reading.definitions.policies.push((vhost, policy::read(entry, Tier::Ordinary, name)?));
        Ok(())
    }

    pub fn exchange(&mut self, entry: Entry) -> Result<(), Error> {
        let (vhost, name) = (self.vhost_of(entry)?, entry.required("name")?);
        if name.is_empty() || name.starts_with(RESERVED_PREFIX) {
            return Ok(());
        }
        let exchange = topology::read_exchange(entry, &vhost).inspect_err(|_| {
            self.refused.insert((vhost.clone(), Destination::Exchange(name.into())));
        })?;
        for (key, _) in entry.table("arguments")? {
            if ![ALTERNATE_EXCHANGE, topology::DELAYED_TYPE].contains(&key.as_str()) {
                self.note(format_args!("its argument {key:?} is ignored"));
            }
        }
        self.reading.definitions.exchanges.push((vhost, exchange));
        Ok(())
    }

    pub fn queue(&mut self, entry: Entry) -> Result<(), Error> {
        let (vhost, name) = (self.vhost_of(entry)?, entry.required("name")?);
        let end = (vhost.clone(), Destination::Queue(name.into()));
        let queue = topology::read_queue(entry, &vhost, self.prefer_quorum.contains(&vhost))
            .inspect_err(|_| _ = self.refused.insert(end.clone()))?;
        let is_temporary =
            name.starts_with(GENERATED_PREFIX) && queue.lifetime != Lifetime::DURABLE;
        if is_temporary || entry.flag("exclusive", false)? {
            self.note("left out, with its bindings, since it is one client's temporary queue");
            self.left_out.insert(end);
        } else {
            if name.starts_with(GENERATED_PREFIX) {
                self.generated.insert(end);
            }
            self.reading.definitions.queues.push((vhost, queue));
        }
        Ok(())
    }

    pub fn binding(&mut self, entry: Entry) -> Result<(), Error> {
        let vhost = self.vhost_of(entry)?;
        let binding = topology::read_binding(entry)?;
        let source = (vhost.clone(), Destination::Exchange(binding.source.clone()));
        let end = (vhost.clone(), binding.destination.clone());
        if self.refused.contains(&source) || self.refused.contains(&end) {
            return invalid(format!(
                "it is from {:?}, and one of its ends is refused",
                binding.source
            ));
        }
        if binding.source.is_empty() || self.left_out.contains(&end) {
            return Ok(());
        }
        let is_generated =
            matches!(&end.1, Destination::Queue(it) if it.starts_with(GENERATED_PREFIX));
        if binding.source.starts_with(RABBITMQS_OWN) {
            self.note(format_args!("left out, since Leveret has no {:?}", binding.source));
        } else if is_generated && !self.generated.contains(&end) {
            self.note("left out, since it is to one client's temporary queue");
        } else {
            self.reading.definitions.bindings.push((vhost, binding));
        }
        Ok(())
    }

    pub fn schedule(&mut self, entry: Entry) -> Result<(), Error> {
        let vhost = self.vhost_of(entry)?;
        self.reading.definitions.schedules.push((vhost, schedule::read(entry)?));
        Ok(())
    }
}
