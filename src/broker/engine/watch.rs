//! Those who wait for a job to end.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use super::{Caller, Core, Halt, jobs::JobStatus};
use crate::model::{Change, Definition, Finished, Job, Login, MessageId, Place, QueueId, Record};

pub(super) type Watchers = BTreeMap<(QueueId, MessageId), Vec<Watcher>>;

pub(super) struct Watcher {
    login: Login,
    /// When it should look again, and how the job ended in case nothing is kept of it.
    tell: oneshot::Sender<Option<Finished>>,
}

pub struct Watch {
    pub job: (QueueId, MessageId),
    pub ended: oneshot::Receiver<Option<Finished>>,
}

impl Core {
    /// The job as it is now, and a watch on it if it may yet run.
    pub fn watch_job(
        &mut self,
        caller: &Caller,
        name: &str,
        id: MessageId,
    ) -> Result<(JobStatus, Option<Watch>), Halt> {
        let status = self.get_job(caller, name, id)?;
        if !matches!(&status, JobStatus::InQueue(info) if info.job.place != Place::Dead) {
            return Ok((status, None));
        }
        let job = (self.readable_queue(caller, name)?, id);
        let (tell, ended) = oneshot::channel();
        self.watchers.entry(job).or_default().push(Watcher { login: caller.login.clone(), tell });
        Ok((status, Some(Watch { job, ended })))
    }

    /// Forgets the watches on a job that have been closed.
    pub fn unwatch(&mut self, job: (QueueId, MessageId)) {
        let watchers = self.watchers.entry(job).or_default();
        watchers.retain(|watcher| !watcher.tell.is_closed());
        if watchers.is_empty() {
            self.watchers.remove(&job);
        }
    }

    /// Those who may no longer read their queue look again, and so are refused.
    pub(super) fn end_denied_watches(&mut self) {
        let mut all = std::mem::take(&mut self.watchers);
        all.retain(|(queue, _), watchers| {
            watchers.retain(|watcher| self.why_not_read(&watcher.login, *queue).is_none());
            !watchers.is_empty()
        });
        self.watchers = all;
    }

    /// Before a record is applied.
    pub(super) fn tell_watchers(&mut self, record: &Record) {
        match record {
            Record::Changed { queue, change: Change::Acked { messages } } => {
                for (id, _) in messages {
                    let held = self.state.slot(*queue).and_then(|slot| slot.queue.leases.get(*id));
                    if let Some(held) = held {
                        self.tell_ending(*queue, held.job(*id), Place::Gone);
                    }
                }
            }
            Record::Changed { queue, change: Change::Moved { moves } } => {
                for one in moves.iter().filter(|one| !one.to.is_alive() && one.to != Place::Leaving)
                {
                    self.tell_ending(
                        *queue,
                        Job { id: one.id, place: one.from, card: one.card },
                        one.to,
                    );
                }
            }
            Record::Changed { queue, change: Change::Purged { .. } } => self.tell_all(*queue),
            Record::Removed { definition: Definition::Queue { queue, .. } } => {
                self.tell_all(queue.id)
            }
            _ => {}
        }
    }

    fn tell_ending(&mut self, queue: QueueId, job: Job, to: Place) {
        let (Some(watchers), Some(slot)) =
            (self.watchers.remove(&(queue, job.id)), self.state.slot(queue))
        else {
            return;
        };
        let finished = to.is_gone().then(|| self.rules(slot).outcome(&job, to, Vec::new()));
        watchers.into_iter().for_each(|watcher| _ = watcher.tell.send(finished.clone()));
    }

    fn tell_all(&mut self, queue: QueueId) {
        let all =
            self.watchers.extract_if((queue, MessageId(0))..=(queue, MessageId::MAX), |_, _| true);
        all.flat_map(|(_, watchers)| watchers).for_each(|watcher| _ = watcher.tell.send(None));
    }
}
