//! One connection's life: the handshake, the loop that serves it, and the goodbye.

use std::{pin::pin, sync::Arc, time::Duration};

use amq_protocol::protocol::connection as method;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::AsyncWriteExt,
    sync::oneshot,
    time::{self, Instant},
};

use super::{
    Service,
    connection::{Connection, Ending},
    fault::{Code, Fault},
    handshake::{Handshake, Terms},
    link::{Link, Output},
    pulse::Pulse,
    refusal,
    wire::{FrameKind, HEARTBEAT, MethodId},
};
use crate::{
    broker::{Caller, ClientFacts, Endpoint, Protocol, Stay},
    net::Socket,
};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How long a client may take to read what it is owed, once its connection has ended.
const LAST_WORDS_TIME: Duration = Duration::from_secs(30);
/// How long it then gets to answer. Closing with its bytes unread would be a reset, which can
/// destroy those last words.
const LINGER_TIME: Duration = Duration::from_secs(1);
/// This long after a burst, the room that it took is given back, and its counts are reported.
const SHRINK_INTERVAL: Duration = Duration::from_secs(2);

/// Gets the reason why an operator closes the connection.
type Eviction = oneshot::Receiver<String>;

pub async fn run(socket: Socket, service: Arc<Service>) {
    let mut link = Link::new(socket);
    let mut output = Output::default();
    // Boxed, so that an idle connection does not keep the room that a login needs.
    let opening = Box::pin(time::timeout(HANDSHAKE_TIME, open(&mut link, &mut output, &service)));
    let opened = tokio::select! {
        opened = opening => opened.unwrap_or(Err(None)),
        () = service.broker.stopping() => Err(None),
    };
    let fault = match opened {
        Ok((mut connection, stay, eviction)) => {
            let ending = serve(&mut link, &mut connection, stay, eviction, &service).await;
            connection.end(&ending).await;
            _ = time::timeout(LAST_WORDS_TIME, last_words(&mut link, &mut connection)).await;
            connection.give_back_unwritten().await;
            match ending {
                Ending::Closed => None,
                Ending::Fault(fault) => Some(fault),
                Ending::Lost => return,
            }
        }
        Err(fault) => {
            if let Some(fault) = &fault {
                output.method(0, fault.closing_connection());
            }
            fault
        }
    };
    if let Some(fault) = fault.filter(|fault| *fault != Fault::shutdown()) {
        service.complain(link.socket.peer(), &fault);
    }
    _ = time::timeout(LINGER_TIME, linger(&mut link, &mut output)).await;
    _ = time::timeout(LINGER_TIME, link.socket.shutdown()).await;
}

async fn open(
    link: &mut Link,
    output: &mut Output,
    service: &Service,
) -> Result<(Connection, Stay, Eviction), Option<Fault>> {
    let agreed = Handshake { link, output }.run(service).await?;
    let (peer, local, is_tls) = (link.socket.peer(), link.socket.local(), link.socket.is_tls());
    let endpoint = Endpoint { protocol: Protocol::Amqp, peer, local, is_tls };
    let (evict, eviction) = oneshot::channel();
    let session = service.broker.session(endpoint, |reason| _ = evict.send(reason));
    let caller = Caller { vhost: agreed.vhost, owner: session.client.owner, login: agreed.login };
    let stay = service.broker.enter(&caller).await;
    let stay = stay.map_err(|error| refusal::of_entry(error).during(MethodId::OPEN))?;
    output.method(0, method::OpenOk {});
    let Terms { heartbeat_seconds, channel_max, frame_max, .. } = agreed.terms;
    *session.client.facts() = ClientFacts {
        entered: Some((caller.login.clone(), caller.vhost.clone())),
        properties: agreed.client.into(),
        heartbeat_seconds,
        channel_max,
        frame_max,
        ..ClientFacts::default()
    };
    let (broker, output) = (service.broker.clone(), std::mem::take(output));
    Ok((Connection::new(broker, session, caller, agreed.terms, output), stay, eviction))
}

/// Each round takes all that has arrived, from the client and from the broker, and writes once.
async fn serve(
    link: &mut Link,
    connection: &mut Connection,
    mut stay: Stay,
    eviction: Eviction,
    service: &Service,
) -> Ending {
    let mut pulse = Pulse::new(connection.terms.heartbeat_seconds);
    let mut alarm = pin!(time::sleep_until(pulse.next_tick));
    let mut shrink_at: Option<Instant> = None;
    // A set polls its future only when that is woken, and this one seldom is.
    let mut forced = FuturesUnordered::from_iter([async {
        tokio::select! {
            () = service.broker.stopping() => Fault::shutdown(),
            error = stay.revoked() => refusal::of_revocation(error),
            Ok(reason) = eviction => Code::ConnectionForced.because(reason),
        }
    }]);
    loop {
        if let Err(ending) = connection.advance(&mut link.input).await {
            return ending;
        }
        let due = [shrink_at, connection.next_alarm()].into_iter().flatten();
        let due = due.fold(pulse.next_tick, Instant::min);
        if due != alarm.deadline() {
            alarm.as_mut().reset(due);
        }
        let may_read = connection.takes_input();
        let (news, output) = connection.news();
        tokio::select! {
            biased;
            Some(fault) = forced.next() => return Ending::Fault(fault),
            () = &mut alarm => {
                let now = Instant::now();
                connection.ring(now);
                if shrink_at.take_if(|due| *due <= now).is_some() {
                    connection.shrink();
                    connection.report_all();
                }
                if pulse.next_tick <= now
                    && let Err(ending) = tick(&mut pulse, link, connection, service, now)
                {
                    return ending;
                }
            }
            moved = link.transfer(output, may_read) => {
                shrink_at.get_or_insert_with(|| Instant::now() + SHRINK_INTERVAL);
                pulse.spoke |= moved.wrote;
                // While the server does not read, all that a client can do is take its bytes.
                pulse.heard |= moved.read || (moved.wrote && !may_read);
                if moved.read && link.input.is_full() {
                    // A flood never has to wait for its socket, and would keep the thread.
                    tokio::task::yield_now().await;
                }
            }
            () = news => {}
        }
    }
}

fn tick(
    pulse: &mut Pulse,
    link: &Link,
    connection: &mut Connection,
    service: &Service,
    now: Instant,
) -> Result<(), Ending> {
    let arriving_on = link.input.arriving_on().filter(|_| pulse.heard);
    if pulse.tick(now) && connection.output.is_empty() {
        connection.output.bytes().extend(HEARTBEAT);
    }
    if pulse.has_missed_heartbeats() {
        service.complain(link.socket.peer(), &"the client missed its heartbeats");
        connection.output.abandon();
        return Err(Ending::Lost);
    }
    if !connection.takes_input() {
        return Ok(());
    }
    let frame_ticks = if link.input.unread().is_empty() { 0 } else { pulse.silent_ticks() };
    if pulse.is_stalled(connection.count_stalls(arriving_on).max(frame_ticks)) {
        let why = "a half-sent frame or message was not finished in time";
        return Err(Ending::Fault(Code::FrameError.because(why)));
    }
    Ok(())
}

/// Writes all that is owed. What the client still sends is dropped, so that it cannot get stuck.
async fn last_words(link: &mut Link, connection: &mut Connection) {
    while connection.wind_down().await {
        link.input.skip_frames(|_| {});
        let (news, output) = connection.news();
        tokio::select! {
            _ = link.transfer(output, true) => {}
            () = news => {}
        }
    }
}

/// Returns when the client hangs up, or answers the close.
async fn linger(link: &mut Link, output: &mut Output) {
    let mut has_answered = false;
    loop {
        link.input.skip_frames(|frame| match (frame.kind, MethodId::of(frame.payload)) {
            (FrameKind::Method, MethodId::CLOSE_OK) => has_answered = true,
            // Both sides closed at once.
            (FrameKind::Method, MethodId::CLOSE) if !std::mem::replace(&mut has_answered, true) => {
                output.method(0, method::CloseOk {});
            }
            _ => {}
        });
        if output.is_empty() && (has_answered || link.input.has_ended) {
            return;
        }
        link.transfer(output, true).await;
    }
}
