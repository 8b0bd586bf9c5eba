//! Queues and bindings that come and go under the load, and what a restart must show of them.

use fastrand::Rng;

use crate::{client::*, support::ledger::Load};

const QUEUES: usize = 40;
const EXCHANGE: &str = "amq.fanout";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Absent,
    Declared,
    Bound,
}

impl Stage {
    fn next(self) -> Self {
        match self {
            Self::Absent => Self::Declared,
            Self::Declared => Self::Bound,
            Self::Bound => Self::Absent,
        }
    }
}

pub struct Catalog {
    rng: Rng,
    confirmed: [Stage; QUEUES],
    /// The queue whose next stage was asked for, and not confirmed.
    in_doubt: Option<usize>,
}

fn name(index: usize) -> String {
    format!("passing-{index}")
}

impl Catalog {
    pub fn new(rng: Rng) -> Self {
        Self { rng, confirmed: [Stage::Absent; QUEUES], in_doubt: None }
    }

    pub async fn change_until_broken(&mut self, client: &Client, load: &Load) {
        loop {
            let index = *self.in_doubt.insert(self.rng.usize(..QUEUES));
            let (name, next) = (name(index), self.confirmed[index].next());
            let answer = match next {
                Stage::Declared => client.try_declare(queue(&name)).await.map(drop),
                Stage::Bound => {
                    client.topology().bind(binding(EXCHANGE, "", &name)).await.map(drop)
                }
                Stage::Absent => client.delete(&name).await.map(drop),
            };
            if load.unless_broken(answer.map(Some)).is_none() {
                return;
            }
            self.confirmed[index] = next;
        }
    }

    pub async fn compare(&mut self, client: &Client) {
        let request = ListBindingsRequest { exchange: EXCHANGE.into(), ..Default::default() };
        let bindings =
            client.topology().list_bindings(request).await.unwrap().into_inner().bindings;
        let in_doubt = self.in_doubt.take();
        for (index, confirmed) in self.confirmed.iter_mut().enumerate() {
            let name = name(index);
            let is_bound = bindings.iter().any(|binding| binding.queue == name);
            let found = match (client.get(&name).await, is_bound) {
                (Ok(_), true) => Stage::Bound,
                (Ok(_), false) => Stage::Declared,
                (missing, _) => {
                    assert_refused(missing, Code::NotFound, "QUEUE_NOT_FOUND");
                    assert!(!is_bound, "a binding has outlived {name}");
                    Stage::Absent
                }
            };
            if in_doubt == Some(index) && found == confirmed.next() {
                *confirmed = found;
            }
            assert_eq!(found, *confirmed, "{name} is not as it was confirmed");
        }
    }
}
