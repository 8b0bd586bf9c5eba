//! What operators are shown: queues with their rates, consumers, and the server's health.
//! Looking changes nothing.

use std::time::Duration;

use super::{
    Caller, Core, Halt, Listed, Sight,
    measure::{depths, total_depths},
};
use crate::{
    broker::{
        connections::{Label, Standing},
        meters::{Histogram, QUEUE_TICKS, Reading, SERVER_TICKS, Series, Tick, Times},
        state::Slot,
    },
    model::{ConsumerId, Discards, Error, Login, Moment, OwnerId, QueueId, QueueInfo, Resource},
    storage,
};

/// Now, and five to ten seconds ago. Rates come from the two.
#[derive(Debug, Default, Clone, Copy)]
pub struct Trend {
    pub now: Reading,
    pub before: Reading,
    pub elapsed: Duration,
}

impl Trend {
    /// For each second.
    pub fn rate(&self, figure: fn(&Reading) -> u64) -> f64 {
        let change = figure(&self.now) as f64 - figure(&self.before) as f64;
        change / self.elapsed.as_secs_f64().max(1.0)
    }
}

/// Newest first.
pub type History = Vec<(Moment, Reading)>;

/// What is counted of one queue, without its settings. It is quick to take of every queue.
#[derive(Debug, Default, Clone)]
pub struct QueueCounts {
    pub id: QueueId,
    pub vhost: String,
    pub name: String,
    pub trend: Trend,
    pub waiting_bytes: u64,
    pub delayed: u64,
    pub dead: u64,
    pub discards: Discards,
    pub consumers: usize,
    pub is_paused: bool,
    /// From when its oldest waiting job could have run, if that is known without a read.
    pub waiting_since: Option<Moment>,
}

#[derive(Debug, Clone)]
pub struct ConsumerReport {
    pub id: ConsumerId,
    pub vhost: String,
    pub queue: String,
    pub owner: OwnerId,
    pub login: Login,
    pub label: Option<Label>,
    /// With the queue's time limit, if it has none of its own.
    pub standing: Standing,
    /// `None` is no limit.
    pub prefetch: Option<u64>,
    pub held: u64,
    /// Otherwise it waits to become the queue's single active consumer.
    pub is_active: bool,
}

#[derive(Debug, Clone)]
pub struct Vitals {
    pub trend: Trend,
    pub times: Times,
    pub recent_syncs: Histogram,
    /// What publishers may still add.
    pub disk_room: u64,
    pub alarms: Alarms,
}

/// What needs an operator.
#[derive(Debug, Clone, Copy)]
pub struct Alarms {
    pub disk: bool,
    pub damage: bool,
    pub held: bool,
}

impl Alarms {
    /// Each with its name, whether it is raised, and what it means.
    pub fn all(self) -> [(&'static str, bool, &'static str); 3] {
        let disk = "the disk is nearly full; publishes that do not fit are refused";
        let damage = "some messages cannot be read back; stop the server, and run leveret check";
        let held = "unsettled deliveries have reached --max-held; each consumer gets only one";
        [("disk", self.disk, disk), ("damage", self.damage, damage), ("held", self.held, held)]
    }
}

impl Core {
    /// For a queue of the virtual host that `sight` is of.
    pub fn counts_if_seen(&self, sight: Sight, queue: QueueId) -> Option<QueueCounts> {
        let slot = self.state.slot(queue)?;
        sight.sees(Resource::Queue, &slot.definition.name).then(|| self.counts_of(slot))
    }

    pub fn queue_counts(&self, caller: &Caller, name: &str) -> Result<QueueCounts, Error> {
        self.sight(caller)?.check(Resource::Queue, name)?;
        Ok(self.counts_of(self.state.queue(&caller.vhost, name)?))
    }

    /// For a queue whose counts have been shown, as are the next three.
    pub fn report_queue(&self, queue: QueueId) -> Option<QueueInfo> {
        self.state.slot(queue).map(|slot| self.queue_info(slot))
    }

    pub fn report_consumers(&self, queue: QueueId) -> Vec<ConsumerReport> {
        let (Some(slot), Some(line)) = (self.state.slot(queue), self.connections.lines.get(&queue))
        else {
            return Vec::new();
        };
        let is_single = slot.settings().single_active_consumer();
        let report = |&id: &ConsumerId| {
            let consumer = &self.connections.consumers[&id];
            let time_limit = consumer.standing.time_limit.or(slot.settings().time_limit);
            ConsumerReport {
                id,
                vhost: slot.vhost.clone(),
                queue: slot.definition.name.clone(),
                owner: consumer.owner,
                login: consumer.login.clone(),
                label: consumer.label.as_deref().cloned(),
                standing: Standing { time_limit, ..consumer.standing },
                prefetch: Some(consumer.prefetch).filter(|prefetch| *prefetch != u64::MAX),
                held: consumer.held.count,
                is_active: !is_single || line.active == Some(id),
            }
        };
        line.streams.iter().map(report).collect()
    }

    /// As far back as is kept.
    pub fn queue_history(&self, queue: QueueId) -> History {
        let Some(slot) = self.state.slot(queue) else { return History::new() };
        let series = self.meters.queues.get(&queue).map(|meter| &meter.series);
        self.history(series, depths(slot), QUEUE_TICKS)
    }

    /// From when its oldest waiting job could have run.
    pub fn waiting_since(&mut self, queue: QueueId) -> Result<Option<Moment>, Halt> {
        let known = self.meters.queues.get(&queue).and_then(|meter| meter.waiting_since);
        if known.is_some() || self.state.slot(queue).is_none() {
            return Ok(known);
        }
        let oldest = self.jobs_from(queue, Listed::Waiting, Default::default(), 1)?.pop();
        let oldest = oldest.map(|job| self.read_message(job.id, &[])).transpose()?.flatten();
        let since = oldest.as_ref().map(storage::due);
        self.meters.queues.entry(queue).or_default().waiting_since = since;
        Ok(since)
    }

    pub fn server_history(&self, by: &Login) -> Result<History, Error> {
        self.permit_monitor(by)?;
        Ok(self.history(Some(&self.meters.server), total_depths(&self.state), SERVER_TICKS))
    }

    /// Parks until the disk has been measured lately. An idle server does not measure by itself.
    pub fn measure_disk(&mut self) -> Result<(), Halt> {
        self.upkeep.room.await_measurement(self.now.uptime)
    }

    pub fn vitals(&self, by: &Login) -> Result<Vitals, Error> {
        self.permit_monitor(by)?;
        Ok(Vitals {
            trend: self.trend(Some(&self.meters.server), total_depths(&self.state)),
            times: self.meters.times.clone(),
            recent_syncs: self.recent_syncs(),
            disk_room: self.upkeep.room.left(),
            alarms: self.alarms(),
        })
    }

    /// They explain what any client sees, so they need no right.
    pub fn alarms(&self) -> Alarms {
        Alarms {
            disk: self.upkeep.room.is_nearly_full(),
            damage: self.state.totals().damaged_queues > 0,
            held: self.state.held() >= self.limits.held,
        }
    }

    fn counts_of(&self, slot: &Slot) -> QueueCounts {
        let id = slot.definition.id;
        let meter = self.meters.queues.get(&id);
        let stock = slot.queue.stock();
        QueueCounts {
            id,
            vhost: slot.vhost.clone(),
            name: slot.definition.name.clone(),
            trend: self.trend(meter.map(|meter| &meter.series), depths(slot)),
            waiting_bytes: stock.waiting.bytes,
            delayed: stock.delayed.count,
            dead: stock.dead,
            discards: stock.discards,
            consumers: self.connections.streams(id),
            is_paused: slot.settings().paused(),
            waiting_since: meter.and_then(|meter| meter.waiting_since),
        }
    }

    fn trend(&self, series: Option<&Series>, depths: (u64, u64)) -> Trend {
        let now = reading(series, depths);
        let tick = Tick(Tick::before(self.now.uptime).0.saturating_sub(1));
        let before = series.and_then(|series| series.at(tick)).unwrap_or(now);
        Trend { now, before, elapsed: self.now.uptime.0 - tick.time() }
    }

    fn history(&self, series: Option<&Series>, depths: (u64, u64), ticks: u64) -> History {
        let now = reading(series, depths);
        let Tick(last) = Tick::before(self.now.uptime);
        let sample = |tick: Tick| {
            let ago = (self.now.uptime.0 - tick.time()).as_nanos() as u64;
            let moment = Moment(self.now.moment().0.saturating_sub(ago));
            (moment, series.and_then(|series| series.at(tick)).unwrap_or(now))
        };
        (last.saturating_sub(ticks)..=last).rev().map(Tick).map(sample).collect()
    }
}

fn reading(series: Option<&Series>, (waiting, held): (u64, u64)) -> Reading {
    Reading { traffic: series.map(|series| series.traffic).unwrap_or_default(), waiting, held }
}
