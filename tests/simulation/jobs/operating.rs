//! Operators: they pause, purge and cancel, and retry, move and delete dead jobs.

use leveret::{
    broker::{Core, JobPage, Listed, Remedy, Treatment},
    model::{Ending, Error, MessageId, Now, Place, QueueSettings},
};

use super::{
    book::{Fact, Obituary},
    crew::Crew,
    queues::{LASTING, LOSSY, MORTAL, Name, RESULT_TTL, Token, pick, token_of},
};
use crate::clients::caller;

impl Crew {
    pub fn pause_or_resume(&mut self, core: &mut Core, now: Now, queue: Name) {
        match self.witness.book.paused.first() {
            Some(paused) => self.set_paused(core, now, paused, false),
            None => self.set_paused(core, now, queue, true),
        }
    }

    /// Lets every job of the queue leave it.
    pub fn clear_the_way(&mut self, core: &mut Core, now: Now, queue: Name) {
        if self.witness.book.paused.contains(queue) {
            self.set_paused(core, now, queue, false);
        }
        if self.witness.has_small_disk {
            // Dead jobs may be what fills it, and only deleting them needs no room.
            return self.treat_some(core, now, (queue, Listed::Dead), Remedy::Delete);
        }
        self.treat(core, now, queue, Remedy::Retry, Vec::new());
    }

    pub fn purge(&mut self, core: &mut Core, now: Now) {
        let queue = pick(&mut self.random, &LASTING);
        self.ask(core, now, move |crew, core, now| {
            let purge = |core: &mut Core, _: &mut ()| core.purge_queue(&caller(), queue);
            crew.run((core, now), &mut (), purge, |crew, _, result| {
                let Some(purged) = result.transpose().unwrap() else { return };
                let waiting = (crew.witness.book.of(queue)).filter(|(_, it)| {
                    !it.is_cancelled && crew.witness.serial_of(queue, it.id).is_none()
                });
                let tokens: Vec<_> = waiting.map(|(token, _)| token).collect();
                assert_eq!(purged, tokens.len() as u64);
                tokens.into_iter().for_each(|token| crew.witness.book.add(Fact::Gone(token, None)));
            })
        });
    }

    pub fn cancel(&mut self, core: &mut Core, now: Now, queue: Name) {
        let wants_running = self.random.u8(..3) == 0;
        let jobs = self.witness.book.of(queue).map(|(token, entry)| (token, entry.id));
        let jobs =
            jobs.filter(|(_, id)| !wants_running || self.witness.serial_of(queue, *id).is_some());
        let chosen = self.random.choice(Vec::from_iter(jobs));
        // What the lossy queue has lost is counted, so each of its jobs must have a known end.
        let Some((token, id)) = chosen.filter(|_| queue != LOSSY) else { return };
        self.ask(core, now, move |crew, core, now| {
            let cancel = |core: &mut Core, _: &mut ()| core.cancel_job(&caller(), queue, id);
            crew.run((core, now), &mut (), cancel, |crew, _, result| {
                let entry = crew.witness.book.jobs.get(&token).filter(|it| !it.is_cancelled);
                let (Some(result), Some(_)) = (result, entry) else { return };
                match result {
                    Ok((Place::Held, _)) => {
                        crew.witness.book.add(Fact::Cancelled(token));
                        crew.seen.insert("a running job cancelled");
                    }
                    Ok((Place::Gone, Some(ending @ Ending::Cancelled))) => {
                        assert_eq!(crew.witness.serial_of(queue, id), None);
                        let until = crew.witness.time(now.moment() + RESULT_TTL);
                        let obituary = Obituary { queue, id, ending, result: "".into(), until };
                        crew.witness.book.add(Fact::Gone(token, Some(obituary)));
                    }
                    Ok((Place::Dead | Place::Forwarded, _)) | Err(Error::JobNotFound { .. })
                        if MORTAL.contains(&queue) => {}
                    // It is a dead letter that waits for room.
                    Ok((Place::Leaving, _)) if crew.witness.has_small_disk => {}
                    other => panic!("the cancel of job {token} in {queue} came to {other:?}"),
                }
            })
        });
    }

    pub fn treat_dead(&mut self, core: &mut Core, now: Now) {
        let queue = pick(&mut self.random, &MORTAL);
        let remedies = [Remedy::Retry, Remedy::MoveTo("last".into()), Remedy::Delete];
        let remedy = pick(&mut self.random, &remedies);
        if remedy != Remedy::Delete && self.random.u8(..8) == 0 {
            return self.treat(core, now, queue, remedy, Vec::new());
        }
        let listed = pick(&mut self.random, &[Listed::Dead, Listed::Dead, Listed::Delayed]);
        self.treat_some(core, now, (queue, listed), remedy);
    }

    /// Lists some jobs, and then does something about them.
    fn treat_some(
        &mut self,
        core: &mut Core,
        now: Now,
        (queue, listed): (Name, Listed),
        remedy: Remedy,
    ) {
        let size = self.random.usize(1..12);
        let mut page = JobPage { jobs: Vec::new(), next: Some(Default::default()), size };
        self.ask(core, now, move |crew, core, now| {
            let list =
                |core: &mut Core, page: &mut _| core.list_jobs(&caller(), queue, listed, page);
            let is_listed = crew.run((core, now), &mut page, list, |_, _, _| {});
            if is_listed && page.jobs.iter().any(|info| info.message.is_some()) {
                // A job that has left since it was found can no longer be read.
                let messages = page.jobs.iter().filter_map(|info| info.message.as_ref());
                let mut named: Vec<_> = messages.map(|it| (it.id, token_of(it))).collect();
                named.sort_unstable();
                named.dedup();
                crew.treat(core, now, queue, remedy.clone(), named);
            }
            is_listed
        });
    }

    /// With none named, it is all of them.
    fn treat(
        &mut self,
        core: &mut Core,
        now: Now,
        queue: Name,
        remedy: Remedy,
        named: Vec<(MessageId, Token)>,
    ) {
        let ids = named.iter().map(|(id, _)| *id).collect();
        let mut treatment = Treatment::of(ids, named.is_empty()).unwrap();
        let passed = |it: &Treatment| (it.done + it.skipped) as usize + it.not_found.len();
        self.ask(core, now, move |crew, core, now| {
            loop {
                let (done, before, mut is_over) = (treatment.done, passed(&treatment), false);
                let is_answered = crew.run(
                    (core, now),
                    &mut treatment,
                    |core, treatment| core.treat_dead(&caller(), queue, &remedy, treatment),
                    |crew, treatment, result| {
                        is_over = match result {
                            Some(Err(Error::DiskFull)) => {
                                crew.refused("a retry refused");
                                true
                            }
                            result => result.transpose().unwrap() == Some(true),
                        };
                        if treatment.done == done {
                            return;
                        }
                        let tokens = match &named[..] {
                            [] => crew.witness.book.of(queue).map(|(token, _)| token).collect(),
                            _ => (named[before..passed(treatment)].iter())
                                .filter(|(id, _)| !treatment.not_found.contains(id))
                                .map(|(_, token)| *token)
                                .collect(),
                        };
                        crew.treated(&remedy, tokens);
                    },
                );
                if is_over || !is_answered {
                    return is_over;
                }
            }
        });
    }

    fn treated(&mut self, remedy: &Remedy, tokens: Vec<Token>) {
        let (event, fact): (_, fn(Token) -> Option<Fact>) = match remedy {
            Remedy::Retry => ("a dead job retried", |token| Some(Fact::Retried(token))),
            Remedy::MoveTo(_) => ("a dead job moved", |_| None),
            Remedy::Delete => ("a dead job deleted", |token| Some(Fact::Gone(token, None))),
        };
        self.seen.insert(event);
        tokens.into_iter().filter_map(fact).for_each(|fact| self.witness.book.add(fact));
    }

    fn set_paused(&mut self, core: &mut Core, now: Now, queue: Name, paused: bool) {
        let change = QueueSettings { paused: Some(paused), ..Default::default() };
        let update =
            |core: &mut Core, _: &mut ()| core.update_queue(&caller(), queue, &change, &[]);
        self.run((core, now), &mut (), update, |crew, _, result| {
            result.unwrap().unwrap();
            crew.witness.book.add(Fact::Paused(queue, paused));
        });
    }
}
