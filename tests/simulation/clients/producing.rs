//! Clients that declare, bind, publish, purge and delete.

use std::sync::LazyLock;

use leveret::{
    broker::{Core, NewQueue, Publication},
    model::{Binding, Destination, Error, Fate, Lifetime, Message, Now, Value},
};

use super::{Clients, caller, tireless};
use crate::{
    disk::SimDisk,
    model::Effect,
    server::{LIMITS, Server},
};

const FANOUT: &str = "amq.fanout";

/// The header of a late commit of another server. Only the salt tells it from one of this server's.
static IMITATION: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let disk = SimDisk::default();
    let (mut server, _) = Server::start(&disk, 0, Now::default()).unwrap();
    for number in 0..2_000 {
        _ = server
            .core
            .run(Now::default(), |core| core.declare_vhost(&caller().login, &number.to_string()));
        while server.step_writer(Now::default()).unwrap() | server.step_announcer() {}
    }
    let sector = disk.media().last_written.clone();
    let length = u32::from_le_bytes(*sector.first_chunk().unwrap()) as usize;
    sector[..10 + length].into()
});

fn unless_full<T>(result: Result<T, Error>) -> Option<T> {
    (result.as_ref().err() != Some(&Error::DiskFull)).then(|| result.unwrap())
}

impl Clients {
    /// Returns the effect's number if an answer about `name` vouches for it.
    fn add(&mut self, name: &str, effect: Effect) -> Option<usize> {
        Some(self.model.add(effect)).filter(|_| name != "transient")
    }

    pub(super) fn declare(&mut self, core: &mut Core, now: Now, name: &str) {
        let durable = name != "transient";
        let lifetime = Lifetime { durable, ..Lifetime::DURABLE };
        let wanted = NewQueue::new(Some(name.into()), lifetime, tireless());
        self.request(
            core,
            now,
            |core| core.declare_queue(&caller(), &wanted),
            |this, result| {
                let declared = unless_full(result)?;
                assert_eq!(declared.created, !this.model.now.contains_key(name));
                let effect = Effect::Declared {
                    name: name.into(),
                    id: declared.current.definition.id,
                    durable,
                };
                this.add(name, if declared.created { effect } else { Effect::Nothing })
            },
        );
    }

    pub(super) fn delete(&mut self, core: &mut Core, now: Now, name: &str) {
        self.request(
            core,
            now,
            |core| core.delete_queue(&caller(), name, false, false),
            |this, result| {
                assert_eq!(result.unwrap(), this.model.now[name].messages.len() as u64);
                this.add(name, Effect::Deleted(name.into()))
            },
        );
    }

    pub(super) fn purge(&mut self, core: &mut Core, now: Now, name: &str) {
        let queue = &self.model.now[name];
        // Deliveries may be on their way, so only the server knows what is held.
        let leases = &core.state().slot(queue.id).unwrap().queue.leases;
        let waiting = queue.messages.iter().filter(|id| leases.get(**id).is_none());
        let waiting: Vec<_> = waiting.map(|id| (queue.id, *id)).collect();
        self.request(
            core,
            now,
            |core| core.purge_queue(&caller(), name),
            |this, result| {
                assert_eq!(result.unwrap(), waiting.len() as u64);
                this.add(name, Effect::Removed(waiting))
            },
        );
    }

    pub(super) fn bind(&mut self, core: &mut Core, now: Now, name: &str) {
        let destination = Destination::Queue(name.into());
        let binding = Binding {
            source: FANOUT.into(),
            destination,
            key: String::new(),
            arguments: Vec::new(),
        };
        let bound = self.random.u8(..4) > 0;
        let command = |core: &mut Core| {
            if bound {
                core.bind(&caller(), &binding)
            } else {
                core.unbind(&caller(), &binding).map(drop)
            }
        };
        self.request(core, now, command, |this, result| {
            unless_full(result)?;
            this.add(name, Effect::Bound(name.into(), bound))
        });
    }

    /// A read vouches for what it shows.
    pub(super) fn count(&mut self, core: &mut Core, now: Now, name: &str) {
        let look =
            |core: &mut Core| Ok(core.queue_info(core.state().queue(&caller().vhost, name)?));
        self.request(core, now, look, |this, result| {
            let info = result.unwrap();
            assert_eq!(
                info.waiting + info.held + info.damaged,
                this.model.now[name].messages.len() as u64
            );
            this.add(name, Effect::Nothing)
        });
    }

    pub(super) fn publish(&mut self, core: &mut Core, now: Now) {
        // Long batches to several queues break the runs of ids, and so fill the index.
        let (count, longest) = [(1, 6_000), (1, 50), (5, 2_000), (150, 24)][self.random.usize(..4)];
        let messages: Vec<_> =
            (0..self.random.usize(1..=count)).map(|_| self.message(longest)).collect();
        let routes: Vec<Vec<String>> = messages.iter().map(|message| self.route(message)).collect();
        let allow_unroutable = self.random.u8(..8) > 0;
        let mut publication = Publication::new(&messages, allow_unroutable, &LIMITS).unwrap();
        self.request(
            core,
            now,
            |core| core.publish(&caller(), &mut publication),
            |this, result| {
                let ids = match result {
                    Err(Error::DiskFull) => {
                        this.refused_for_space += 1;
                        return None;
                    }
                    Err(Error::Unroutable { .. })
                        if !allow_unroutable && routes.iter().any(Vec::is_empty) =>
                    {
                        return None;
                    }
                    result => Vec::from_iter(result.unwrap().into_iter().map(Fate::id)),
                };
                assert!(ids.iter().map(Option::is_none).eq(routes.iter().map(Vec::is_empty)));
                let copies = routes
                    .iter()
                    .zip(&ids)
                    .flat_map(|(route, id)| route.iter().map(|name| (name.clone(), id.unwrap())));
                let number = this.model.add(Effect::Added(copies.collect()));
                for (id, message) in ids.into_iter().zip(messages) {
                    id.into_iter()
                        .for_each(|id| this.witness.published(id, message.clone(), number));
                }
                routes.iter().flatten().any(|name| name != "transient").then_some(number)
            },
        );
    }

    fn message(&mut self, longest: usize) -> Message {
        let mut body = vec![0; self.random.usize(..=longest)];
        match self.random.u8(..8) {
            0 => {}
            1..4 => {
                body.iter_mut().zip(IMITATION.iter().cycle()).for_each(|(byte, fake)| *byte = *fake)
            }
            _ => self.random.fill(&mut body),
        }
        let header = self.random.u8(..10) == 0;
        Message {
            exchange: if self.random.u8(..5) == 0 { FANOUT.into() } else { String::new() },
            routing_key: super::QUEUES[self.random.usize(..super::QUEUES.len())].into(),
            headers: header
                .then(|| ("n".into(), Value::Int(self.random.i64(..))))
                .into_iter()
                .collect(),
            properties: None,
            job: None,
            body: body.into(),
        }
    }

    fn route(&self, message: &Message) -> Vec<String> {
        let takes = |name: &str, bound| {
            if message.exchange == FANOUT { bound } else { name == message.routing_key }
        };
        self.model
            .now
            .iter()
            .filter(|(name, queue)| takes(name, queue.bound))
            .map(|(name, _)| name.clone())
            .collect()
    }
}
